"""The words that are not allowed in a name that a token sets."""

from collections.abc import Iterable

from rankings.models import BlockedWord
from rankings.rules.chosen_names import check_blocked_word, check_chosen_name
from rankings.rules.problems import Invalid, Problem, truncate_text

MAX_WORDS = 5000


def check_name(name: str) -> str:
    """Returns the validated `name`. Raises a Problem if it is invalid or contains a blocked word."""
    return check_chosen_name(name, tuple(BlockedWord.objects.order_by("pk").values_list("word", flat=True)))


def add_blocked_words(lines: Iterable[str]) -> int:
    """Adds a word or phrase for each of `lines`, or none if any is invalid. Returns the number of new ones."""
    words = set()
    for line in filter(str.strip, lines):
        try:
            words.add(check_blocked_word(line.strip()))
        except Problem as error:
            raise Invalid("words", f"'{truncate_text(line)}' {error.detail}") from None
    stored_words = set(BlockedWord.objects.values_list("word", flat=True))
    if len(stored_words | words) > MAX_WORDS:
        raise Invalid("words", f"would make {len(stored_words | words):,} in all. The limit is {MAX_WORDS:,}.")
    new_words = [BlockedWord(word=word) for word in sorted(words - stored_words)]
    return len(BlockedWord.objects.bulk_create(new_words, ignore_conflicts=True))
