"""Indexed prefix search on player names."""

import unicodedata

from django.db.models import Q


def normalize_search_name(name: str) -> str:
    """Returns the `Player.search_name` for `name`, which is independent of letter case and character width."""
    return unicodedata.normalize("NFKC", name).casefold()[:128]


def build_prefix_filter(field: str, text: str) -> Q:
    """Matches values of `field` that start with `text`. Uses a range, since LIKE needs a database-specific index."""
    return Q(**{f"{field}__gte": text, f"{field}__lt": text + "\U0010ffff"})
