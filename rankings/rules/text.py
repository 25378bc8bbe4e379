"""Validation of users' ids, names and slugs."""

import re
from typing import Annotated

from msgspec import Meta

from rankings.rules.problems import Invalid

MAX_TEXT = 128
SLUG = r"[a-z0-9][a-z0-9_-]{0,63}"
# In Python alone, `$` lets a final line break through.
Slug = Annotated[str, Meta(pattern=rf"^{SLUG}\Z")]

_control_character = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]").search


def check_text(field: str, text: str, max_length: int = MAX_TEXT) -> str:
    if len(text) > max_length:
        raise Invalid(field, f"is {len(text):,} characters long. The limit is {max_length:,}.")
    if _control_character(text):
        raise Invalid(field, "must not hold control characters, such as a tab or a line break.")
    return text


def check_id(field: str, value: str | int) -> str:
    text = str(value)
    if text in ("", ".", ".."):
        raise Invalid(field, f"must be 1 to {MAX_TEXT} characters, and neither '.' nor '..'.")
    return check_text(field, text)


def check_slug(slug: str) -> str:
    if not re.fullmatch(SLUG, slug):
        raise Invalid("slug", "must be 1 to 64 lower-case letters, digits, '-' or '_', led by a letter or digit.")
    return slug
