"""A board's rules for plays that come from players' own devices."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankings.rules.problems import Invalid
from rankings.rules.scores import Number, check_number
from rankings.rules.shapes import describe_field

Allowance = Literal["metadata", "tiebreaks", "segments", "negative", "claims"]


class ClientPlays(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    per_minute: Annotated[
        int, Meta(ge=1, le=10**6), describe_field("The most plays, and the most runs, of one player in a minute.")
    ] = 10
    max_per_second: Annotated[
        Number | None,
        describe_field("A play must end a run, and may score at most this much for each second that it took."),
    ] = None
    review_top: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        describe_field("A play that would improve a rank in this top of a main or tiered ranking is held. For `best`."),
    ] = None
    allow: Annotated[
        tuple[Allowance, ...],
        Meta(max_length=5),
        describe_field("What else a token may send, and whether it may claim its own awards."),
    ] = ()


def check_client_plays(limits: ClientPlays, operator: str, order: str, min_score: Number | None) -> None:
    """Raises Invalid if `limits` would have no effect with this `operator`, `order` and `min_score`."""
    if limits.review_top and operator != "best":
        raise Invalid("client_plays.review_top", "holds new records, so it needs the `best` operator.")
    if limits.max_per_second is None:
        return
    field = "client_plays.max_per_second"
    if check_number(field, limits.max_per_second) <= 0:
        raise Invalid(field, "must be above 0.")
    if order == "low" and min_score is None:
        raise Invalid(field, "bounds a score only from above. Where low wins, set `min_score` too.")
