"""Escaping text in spreadsheet cells with a leading apostrophe, which an import removes."""

import re

# Text that would run as a formula, or whose outer spaces an import would trim.
_has_unsafe_prefix = re.compile(r"'*[=+\-@＝＋－＠\s]").match


def escape_cell(text: str) -> str:
    return "'" + text if _has_unsafe_prefix(text) or text[-1:].isspace() else text


def unescape_cell(cell: str) -> str:
    """Inverts `escape_cell`, and strips a `cell` that was not escaped."""
    return cell[1:] if cell[:1] == "'" and escape_cell(cell[1:]) == cell else cell.strip()
