"""Limits on the free-form JSON that users attach to plays and tiers."""

import msgspec

from rankings.rules.problems import Invalid

MAX_BYTES = 16_384
MAX_DEPTH = 16


def check_document(field: str, document: bytes) -> str:
    """Checks the size and depth of the JSON `document`, and returns it as text on one line."""
    if len(document) > MAX_BYTES:
        raise Invalid(field, f"is {len(document):,} bytes of JSON. The limit is {MAX_BYTES:,}.", code="too_large")
    too_deep = Invalid(field, f"is nested more than {MAX_DEPTH} deep.", code="too_deep")
    try:
        level = [msgspec.json.decode(document)]
    except RecursionError:
        raise too_deep from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(field, f"is not valid JSON: {error}") from None
    for _ in range(MAX_DEPTH + 1):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            # With no line breaks, which bulk SQL cannot carry.
            return msgspec.json.format(document, indent=-1).decode()
        level = [item for container in containers for item in container]
    raise too_deep
