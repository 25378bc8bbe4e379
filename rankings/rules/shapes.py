"""OpenAPI descriptions for the fields of the API's structs."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta


def describe_field(description: str) -> Meta:
    """Returns the annotation that documents a field: `rank: Annotated[int, describe_field("1 is best.")]`."""
    return Meta(description=description)


# The fields that many replies have.
BoardSlug = Annotated[str, describe_field("The board's slug.")]
PlayerId = Annotated[str, describe_field("The player's id.")]
PlayerName = Annotated[str, describe_field("The player's display name, or else their id.")]
PeriodName = Annotated[str, describe_field("The period's name, such as `all`, `2026-W34` or `season:SLUG`.")]
DatedPeriodName = Annotated[str, describe_field("The period's name, such as `2026-W34` or `season:SLUG`.")]
PeriodStart = Annotated[datetime | None, describe_field("The period's first moment. Null for all time.")]
PeriodEnd = Annotated[datetime | None, describe_field("The first moment after the period. Null for all time.")]
ListTotal = Annotated[int, describe_field("How many there are in all, on this page or not.")]
NextCursor = Annotated[str | None, describe_field("Pass it as `cursor` for the next page. Null on the last.")]
