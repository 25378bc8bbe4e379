"""Validation of names that players choose themselves, which may be misleading or offensive."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from disarm import normalize_confusables

from rankings.rules.names import UNSPACED, normalize_text
from rankings.rules.problems import Invalid
from rankings.rules.text import check_text

_DIRECTION_OVERRIDE = re.compile("[\u202a-\u202e\u2066-\u2069]")
# Invisible characters outside the category Cf: Unicode's other default ignorables, and two blank symbols.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U0001d159\U000e0000-\U000e0fff]"
)
_is_unspaced = re.compile(f"[{UNSPACED}]").match

# Marks a word boundary with no space, as in "BigCat99". A valid name cannot contain this control character.
_BOUNDARY = "\x1f"
_SUBSTITUTION_PATTERNS = {"i": "[i1]", "l": "[l1]", "o": "[o0]", " ": f"[ {_BOUNDARY}]?"}


def check_chosen_name(name: str, blocked_words: tuple[str, ...]) -> str:
    """Raises Invalid if `name` is invisible, overrides the text direction, or contains one of `blocked_words`."""
    check_text("name", name)
    if _DIRECTION_OVERRIDE.search(name):
        error = "must not contain characters that change the direction of text."
    elif all(unicodedata.category(char)[0] in "ZM" for char in _strip_invisible(name)):
        error = "must hold something that can be seen."
    elif blocked_words and any(map(_compile_blocked_words(blocked_words).search, _list_normalized_forms(name))):
        error = "holds a word that is not allowed here. Choose another."
    else:
        return name
    raise Invalid("name", error, code="name_refused")


def check_blocked_word(word: str) -> str:
    """Returns a word or phrase as it is stored. A `*` at either end lets it match inside longer words."""
    word = " ".join(check_text("word", word).lower().split())
    if "*" in word.strip("*"):
        raise Invalid("word", "may have a * only at its start and at its end.")
    if not _normalize_confusable_text(_strip_invisible(word)):
        raise Invalid("word", "needs a letter or a digit.")
    return word


def _strip_invisible(text: str) -> str:
    return "".join(char for char in _INVISIBLE.sub("", text) if unicodedata.category(char) != "Cf")


def _list_normalized_forms(name: str) -> list[str]:
    """Normalizes `name` before and after lowercasing, since confusables depend on case: I resembles l."""
    text = unicodedata.normalize("NFKC", _strip_invisible(name))
    marked_text = text[:1] + "".join(
        _BOUNDARY * _is_word_boundary(before, char) + char for before, char in pairwise(text)
    )
    return [
        _normalize_confusable_text(marked_text),
        _normalize_confusable_text(normalize_confusables(marked_text).replace("I", "1")),
    ]


def _is_word_boundary(before: str, char: str) -> bool:
    is_case_change = before.islower() and char.isupper()
    return (
        is_case_change or before.isdigit() != char.isdigit() or bool(_is_unspaced(before)) != bool(_is_unspaced(char))
    )


def _normalize_confusable_text(text: str) -> str:
    """Returns `text` in lower case, with confusables replaced and one space between words."""
    letters = normalize_confusables(normalize_text(text)).lower()
    spaced = "".join(char if char == _BOUNDARY or unicodedata.category(char)[0] in "LMN" else " " for char in letters)
    return re.sub(f"[ {_BOUNDARY}]* [ {_BOUNDARY}]*", " ", spaced).strip(" ")


@lru_cache(maxsize=1)
def _compile_blocked_words(words: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(_build_word_pattern, words)))


def _build_word_pattern(word: str) -> str:
    """Returns a regex that matches `word` in a normalized name, with or without spaces between its letters."""
    letters = [
        _SUBSTITUTION_PATTERNS.get(char, re.escape(char)) for char in _normalize_confusable_text(_strip_invisible(word))
    ]
    start = "" if word.startswith("*") else f"(?<![^ {_BOUNDARY}])"
    end = "" if word.endswith("*") else f"(?![^ {_BOUNDARY}])"
    together, spelt_out = f"{_BOUNDARY}?".join(letters), " ".join(letters)
    return f"{start}(?:{together}|{spelt_out}){end}"
