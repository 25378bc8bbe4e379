"""Name comparison that ignores letter case, accents, width, kana and spacing."""

import re
import unicodedata

# Scripts that put no space between words, and pictures. Each of their characters counts as a word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005-\u3007\u3041-\u30fa\u30fc-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"  # Japanese, Chinese, Korean
    "\u2600-\u27bf\U0001f000-\U0001ffff"  # emoji
)
TERM_LENGTH = 32

_ACCENTS = [*range(0x300, 0x370), *range(0x591, 0x5BE), *range(0x64B, 0x653)]  # also Hebrew and Arabic vowel marks
_UNDECOMPOSED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
_KATAKANA_TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}
_NORMALIZATION_TABLE = dict.fromkeys(_ACCENTS) | str.maketrans(_UNDECOMPOSED) | _KATAKANA_TO_HIRAGANA

_find_words = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]").findall
_case_boundary = re.compile(r"(?<=[a-z])(?=[A-Z])")


def normalize_text(text: str) -> str:
    """Rewrites a text in lower case and hiragana, at ordinary width and with no accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(_NORMALIZATION_TABLE))


def split_words(name: str) -> list[str]:
    """Splits `name` into normalized words. A name of only punctuation is a single word."""
    text = normalize_text(name)
    return _find_words(text) or [text]


def normalize_name(name: str) -> str:
    """Joins the normalized words of `name`, so that "Zoë O'Neil" and "zoe oneil" are equal."""
    return "".join(split_words(name))


def build_search_terms(name: str) -> set[str]:
    """Returns the normalized `name` from each of its words on, so that a prefix search finds any word."""
    words = split_words(_case_boundary.sub(" ", name))
    # The space sorts those who are called exactly "Alex" ahead of any number of "Sam Alex".
    suffix_terms = {"".join(words[start:])[:TERM_LENGTH] + " " for start in range(1, len(words))}
    return suffix_terms | {"".join(words)[:TERM_LENGTH]}


class SearchQuery:
    """The parsed text of a search."""

    def __init__(self, text: str) -> None:
        self.text, self.whole = text, normalize_name(text)
        self.pieces = [normalize_name(piece) for piece in text.split()]

    def compute_distance(self, entrant: str, name: str) -> int | None:
        """Returns how closely `entrant` and `name` match, from 0 for an equal id to 4, or None for no match."""
        if entrant == self.text:
            return 0
        name = normalize_name(name or entrant)
        if name == self.whole:
            return 1
        if name.startswith(self.whole):
            return 2
        if self.whole in name or self.text.casefold() in entrant.casefold():
            return 3
        if len(self.pieces) > 1 and all(piece in name for piece in self.pieces):
            return 4
        return None
