"""Finding and redacting a player's id and names in free text."""

import json
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from rankings.rules.names import UNSPACED, normalize_text, split_words

REDACTED = "…"

_LETTER = rf"[^\W_{UNSPACED}]"
_BETWEEN_WORDS = r"[\W_]{0,3}"
_is_unspaced = re.compile(f"[{UNSPACED}]").search
# Words after which even "3" or "Al" means a player.
_PLAYER_PREFIX = r"(?:\b(?:player|user|account|id|(?:account|alt) of)|ぷれいやー|ゆーざー)[ :#'\"“「]{0,3}"

# A JSON string or number, with its key if that says that the value is a player.
_JSON_SCALAR = re.compile(r'("(?i:(?:player|user|account)_?(?:id)?)"\s*:\s*)?("(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*)')
_GUEST_ID = re.compile(rf"guest{_BETWEEN_WORDS}([0-9a-f]{{20}})")


class MentionMatcher:
    """Matches names as whole words, whatever their letter case, accents, width, kana or spacing.

    A name as short as "3" or "Al" is more often something else, so it counts only after a word such as "player",
    unless `short_too` is set.
    """

    def __init__(self, names: Iterable[str], *, short_too: bool = False) -> None:
        longest_first = sorted({name for name in names if name.strip()}, key=len, reverse=True)
        anywhere = [name for name in longest_first if short_too or not _is_short(name)]
        self._pattern = re.compile(
            f"({_build_alternation(anywhere)})|{_PLAYER_PREFIX}({_build_alternation(longest_first)})"
        )

    def matches_text(self, text: str) -> bool:
        return bool(self._pattern.search(_normalize_preserving_offsets(text)))

    def matches_whole(self, text: str) -> bool:
        return bool(self._pattern.fullmatch(_normalize_preserving_offsets(text)))

    def redact_text(self, text: str, others: Collection[str] = ()) -> str:
        """Returns `text` with each mention redacted, except those inside one of `others`, which are other players'
        names.
        """
        comparable = _normalize_preserving_offsets(text)
        spans = [match.span(1) if match[1] else match.span(2) for match in self._pattern.finditer(comparable)]
        kept = [
            match.span() for other in others if other for match in re.finditer(_build_name_pattern(other), comparable)
        ]
        for start, end in reversed(spans):
            if not any(first <= start and end <= last for first, last in kept):
                text = text[:start] + REDACTED + text[end:]
        return text


def redact_metadata(metadata: str, names: Iterable[str], kept_names: Collection[str] = ()) -> str:
    """Redacts `names` in the keys and strings of the JSON text `metadata`, and any integer that equals one.

    Everything else keeps its bytes. `kept_names` are other players' names, inside which nothing is redacted.
    """
    name_set = frozenset(names)

    def redact_scalar(match: re.Match[str]) -> str:
        player_key, scalar = match[1] or "", match[2]
        mentions = _compile_mentions(name_set, short_too=bool(player_key))
        if scalar.startswith('"'):
            text = json.loads(scalar)
            redacted = mentions.redact_text(text, kept_names) if mentions.matches_text(text) else text
        else:
            text = scalar
            redacted = REDACTED if scalar in name_set and mentions.matches_text(scalar) else text
        return match[0] if redacted == text else player_key + json.dumps(redacted, ensure_ascii=False)

    return _JSON_SCALAR.sub(redact_scalar, metadata)


def find_guest_ids(text: str) -> set[str]:
    """Returns the guests' ids that occur in `text`, in any letter case."""
    return {f"guest-{suffix}" for suffix in _GUEST_ID.findall(_normalize_preserving_offsets(text))}


@lru_cache(maxsize=8)
def _compile_mentions(names: frozenset[str], *, short_too: bool) -> MentionMatcher:
    return MentionMatcher(names, short_too=short_too)


def is_distinctive_name(name: str) -> bool:
    """Tells a name such as "mk77" or "Marta Nowak" from one that could be any word or number, such as "Final"."""
    letters = "".join(split_words(name))
    return not letters.isdigit() and not _is_short(name) and (len(split_words(name)) > 1 or not letters.isalpha())


def _is_short(name: str) -> bool:
    return len(name.strip()) < (2 if _is_unspaced(name) else 3)


def _build_alternation(names: Iterable[str]) -> str:
    return "|".join(map(_build_name_pattern, names)) or "(?!)"


def _build_name_pattern(name: str) -> str:
    # The second form is for letters that normalize to two, such as "ß", which `_normalize_preserving_offsets` keeps.
    forms = {normalize_text(name).strip(), _normalize_preserving_offsets(name).strip()}
    return "|".join(map(_build_whole_word_pattern, sorted(forms, key=len, reverse=True)))


def _build_whole_word_pattern(form: str) -> str:
    pieces = re.findall(rf"{_LETTER}+|\S", form) or [form]
    words = [piece for piece in pieces if piece.isalnum()]
    pattern = re.escape(form)
    # The words count with any punctuation or none, if they are a name by themselves: "C++" is not "C".
    if not _is_short("".join(words)):
        pattern = f"(?:{pattern}|{_BETWEEN_WORDS.join(map(re.escape, words))})"
    # Japanese runs on with no spaces, so only a letter or digit of a spaced script can continue a word.
    if re.match(_LETTER, (words or pieces)[0]):
        pattern = f"(?<!{_LETTER}){pattern}"
    if re.match(_LETTER, (words or pieces)[-1]):
        pattern = f"{pattern}(?!{_LETTER})"
    if form.isdigit():  # and not part of a longer number, a date or a time
        pattern = rf"(?<!\d[-.:/]){pattern}(?![-.:/]\d)"
    return pattern


def _normalize_preserving_offsets(text: str) -> str:
    """Normalizes each character that stays one character, so match offsets are valid in the original `text`."""
    if text.isascii():
        return text.lower()
    return "".join(map(_normalize_character, text))


@lru_cache(maxsize=10_000)
def _normalize_character(character: str) -> str:
    simple = normalize_text(character)
    return simple if len(simple) == 1 else character
