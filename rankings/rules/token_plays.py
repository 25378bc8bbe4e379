"""The input of a play that is sent with a player token, which is trusted less than a key."""

from decimal import Decimal
from hashlib import sha256
from typing import Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from rankings.rules.board import Rules
from rankings.rules.client_plays import Allowance, ClientPlays
from rankings.rules.periods import HOUR, SECOND
from rankings.rules.plays import MAX_AGE_SECONDS, BoundedInteger, Replay, SentPlay, ValidatedPlay, check_play
from rankings.rules.problems import Forbidden, Invalid
from rankings.rules.scores import EXACT, Number, to_number
from rankings.rules.shapes import describe_field
from rankings.rules.text import check_id

MAX_METADATA = 1024
MAX_SEGMENT_VALUES = 1000
MAX_RUN_DURATION = HOUR


class TokenPlay(Struct, forbid_unknown_fields=True, gc=False):
    id: Annotated[
        str | int,
        describe_field(
            "The idempotency key, unique among this player's plays. With `max_per_second`, the id of their run."
        ),
    ]
    score: Annotated[Number | None, describe_field("Required, unless the board has `scoring`.")] = None
    facts: Annotated[
        dict[str, Number] | None, describe_field("The numbers from which a board with `scoring` computes the score.")
    ] = None
    replay: Replay = None
    tiebreaks: Annotated[
        dict[str, BoundedInteger] | None, describe_field("Only where `client_plays.allow` has `tiebreaks`.")
    ] = None
    segments: Annotated[
        dict[str, str | int] | None, describe_field("Only where `client_plays.allow` has `segments`.")
    ] = None
    metadata: Annotated[
        Raw | UnsetType, describe_field("Any JSON up to 1,024 bytes, only where `client_plays.allow` has `metadata`.")
    ] = UNSET
    age_seconds: Annotated[
        Annotated[float, Meta(ge=0, le=MAX_AGE_SECONDS)] | None,
        describe_field(
            "How long the play was queued on the device, rounded to whole seconds. It counts only in the running "
            "periods that had begun by then. Ignored with `max_per_second`, where the run dates the play."
        ),
    ] = None


def derive_logged_id(issued_to: str, sent_id: str) -> str:
    """Returns the logged id of a token's play, which cannot collide with another player's.

    Duplicate detection relies on it, so the derivation must never change.
    """
    return "token:" + sha256(f"{issued_to}\n{sent_id}".encode()).hexdigest()[:32]


def check_token_play(rules: Rules, play_input: TokenPlay, player: str, issued_to: str) -> ValidatedPlay:
    """Checks a play of `player`, whose token was issued to that id or to one that has since been merged into it."""
    limits = rules.client_plays
    assert limits
    equivalent_input = SentPlay(
        derive_logged_id(issued_to, check_id("id", play_input.id)),
        player,
        play_input.score,
        facts=play_input.facts,
        tiebreaks=play_input.tiebreaks,
        segments=play_input.segments,
        metadata=play_input.metadata,
        replay=play_input.replay,
    )
    play = check_play(rules, equivalent_input)
    if play_input.age_seconds and not limits.max_per_second:
        play.age_seconds = round(play_input.age_seconds) or None
    if play_input.tiebreaks:
        _check_allowance(limits, "tiebreaks", "tiebreaks")
    if play_input.segments:
        _check_allowance(limits, "segments", "segments")
    if play.metadata:
        _check_allowance(limits, "metadata", "metadata")
        if (size := len(play.metadata.encode())) > MAX_METADATA:
            detail = f"is {size:,} bytes of JSON. With a token the limit is {MAX_METADATA:,}."
            raise Invalid("metadata", detail, code="too_large")
    # A negative fact would turn a penalty into a gain.
    if play_input.facts and min(play_input.facts.values()) < 0:
        _check_allowance(limits, "negative", "facts")
    if play.score < 0:
        _check_allowance(limits, "negative", "score")
    return play


def check_score_rate(rules: Rules, max_per_second: Number, score: int, elapsed: int) -> None:
    """Raises Invalid if `score`, in units, exceeds `max_per_second` over `elapsed` microseconds."""
    number = to_number(score, rules.decimals)
    if EXACT.multiply(Decimal(number), SECOND) > EXACT.multiply(Decimal(max_per_second), elapsed):
        detail = f"{number} is more than a run of {elapsed / SECOND:.1f} seconds can score."
        raise Invalid("score", detail, code="too_fast")


def _check_allowance(limits: ClientPlays, allowance: Allowance, field: str) -> None:
    if allowance not in limits.allow:
        raise Forbidden(f"needs `{allowance}` in the board's `client_plays.allow`, to come with a token.", field=field)
