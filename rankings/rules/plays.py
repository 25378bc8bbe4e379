"""A play's input, and its validation against a board's rules."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from rankings.rules.board import Rules
from rankings.rules.documents import check_document
from rankings.rules.periods import MINUTE, SECOND, Period, parse_timestamp
from rankings.rules.problems import Conflict, Invalid, truncate_text
from rankings.rules.scores import EXACT, MAX_UNITS, Number, check_number, to_number, to_units
from rankings.rules.shapes import describe_field
from rankings.rules.sides import Side, SideResult, compute_place_points, list_side_players
from rankings.rules.text import check_id, check_text

MAX_AHEAD = 5 * MINUTE
BoundedInteger = Annotated[int, Meta(ge=-MAX_UNITS, le=MAX_UNITS)]
MAX_AGE_SECONDS = 2**31 - 1
MAX_REPLAY_BYTES = 256 * 1024
Replay = Annotated[
    bytes | None,
    describe_field("Any bytes, up to 256 KB, as base64. Only on a board with `keep_replays`, which may keep it."),
]


class SentPlay(Struct, forbid_unknown_fields=True, gc=False):
    id: Annotated[
        str | int,
        describe_field(
            "The idempotency key, unique in the board for good. 1 to 128 case-sensitive characters. An integer "
            "counts as its digits."
        ),
    ]
    player: Annotated[
        str | int,
        describe_field(
            "The game's own id for the player. 1 to 128 case-sensitive characters. An integer counts as its digits."
        ),
    ]
    score: Annotated[
        Number | None,
        describe_field("Required, unless the board has `scoring`. Within ±(2^53 − 1) of the board's last place."),
    ] = None
    name: Annotated[
        str | None,
        describe_field(
            "The player's display name on every board, up to 128 characters. It is ignored if a later play has carried "
            "one, if a rename has replaced it, if the player's name is locked, "
            "or if the key is restricted to boards and the player has played on another."
        ),
    ] = None
    played_at: Annotated[
        str | None,
        describe_field("ISO 8601 with an offset, at most 5 minutes ahead. By default, now. It decides the periods."),
    ] = None
    attempts: Annotated[
        int, Meta(ge=0, le=10**9), describe_field("What a `ratio` board divides by, such as the number of games.")
    ] = 1
    facts: Annotated[
        dict[str, Number] | None, describe_field("The numbers from which a board with `scoring` computes the score.")
    ] = None
    tiebreaks: Annotated[
        dict[str, BoundedInteger] | None,
        describe_field("Whole numbers, by the names of the board's `tiebreaks`. A missing one is 0."),
    ] = None
    segments: Annotated[
        dict[str, str | int] | None,
        describe_field('Values by the names of the board\'s `segments`, such as `{"country": "JP"}`.'),
    ] = None
    team: Annotated[
        str | int | None,
        describe_field(
            "The team for which the play counts. 1 to 128 case-sensitive characters. An integer counts as its digits."
        ),
    ] = None
    team_name: Annotated[str | None, describe_field("The team's display name.")] = None
    metadata: Annotated[Raw | UnsetType, describe_field("Any JSON, up to 16,384 bytes and 16 levels deep.")] = UNSET
    replay: Replay = None


class Details(Struct, omit_defaults=True, gc=False):
    """A play's facts, tiebreaks and segments. They are stored by name, so that changed rules can interpret them."""

    facts: dict[str, Number] | None = None
    tiebreaks: dict[str, int] | None = None
    segments: dict[str, str] | None = None
    part: SideResult | None = None  # on each play of a match
    sides: tuple[Side, ...] | None = None  # on a match's primary play


class ValidatedPlay(Struct, omit_defaults=True, gc=False):
    id: str
    player: str
    score: int  # in the board's units
    played_at: int  # if not stated, 0 until the write path sets it
    attempts: int = 1
    team: str | None = None
    details: Details | None = None
    sequence_number: int = 0
    time_stated: bool = True
    name: str | None = None
    team_name: str | None = None
    metadata: str | None = None
    age_seconds: int | None = None  # how long before `played_at` an offline play was played
    voided: bool = False  # marked as voided in an imported file
    restored: bool = False  # from an export, so it keeps `played_at` although `time_stated` is False
    replay: bytes | None = None
    token: bytes | None = None  # the digest of the player token that sent it
    key_board_ids: frozenset[int] | None = None  # the boards of the key behind it, if that key is restricted
    previous_scores: bytes | None = None  # an encoded `PreviousScores`
    # Only on a play that may have to wait for review: the names of the rankings whose top it is known to miss.
    outside_top: frozenset[str] | None = None
    # Only on the plays of a match: see `rules.matches`.
    names: dict[str, str] | None = None  # on the primary play, by player id
    original_digest: str | None = None  # on a corrected primary play: the hash of its original sides
    primary_play: ValidatedPlay | None = None  # on secondary plays: the primary play, until they are logged

    @property
    def sides(self) -> tuple[Side, ...]:
        """The sides of the match whose primary play this is, or an empty tuple."""
        return (self.details and self.details.sides) or ()

    @property
    def players(self) -> list[str]:
        """The play's player, or all players of the match whose primary play this is."""
        return list_side_players(self.sides) or [self.player]

    def is_in_period(self, period: Period) -> bool:
        """Returns whether `period` contains both `played_at` and the time `age_seconds` before it."""
        return period.contains_time(self.played_at) and period.contains_time(
            self.played_at - (self.age_seconds or 0) * SECOND
        )


def check_play(rules: Rules, play_input: SentPlay, played_at: datetime | None = None) -> ValidatedPlay:
    """Validates `play_input` against `rules`. `played_at` overrides the input's time."""
    if rules.takes_matches:
        raise Invalid(None, "This board takes matches, and no plays. Send them to its `/matches`.")
    stated = played_at or play_input.played_at
    play = ValidatedPlay(
        check_id("id", play_input.id),
        check_id("player", play_input.player),
        check_score(rules, play_input.score, play_input.facts),
        0 if stated is None else parse_timestamp("played_at", stated),
        play_input.attempts,
        time_stated=stated is not None,
    )
    if play_input.name:
        play.name = check_text("name", play_input.name)
    if play_input.team is not None:
        play.team = check_id("team", play_input.team)
    if play_input.team_name:
        if play.team is None:
            raise Invalid("team_name", "needs a `team`.")
        play.team_name = check_text("team_name", play_input.team_name)
    if play_input.facts or play_input.tiebreaks or play_input.segments:
        _check_names("tiebreaks", play_input.tiebreaks, rules.tiebreak_names)
        _check_names("segments", play_input.segments, rules.segments)
        segments = {name: check_id(f"segments.{name}", value) for name, value in (play_input.segments or {}).items()}
        play.details = Details(play_input.facts or None, play_input.tiebreaks or None, segments or None)
    if play_input.metadata:
        play.metadata = check_metadata(play_input.metadata)
    if play_input.replay:
        play.replay = _check_replay(rules, play_input.replay)
    return play


def check_metadata(metadata: Raw | UnsetType) -> str | None:
    if not metadata or (document := bytes(metadata)) == b"null":
        return None
    return check_document("metadata", document)


def _check_replay(rules: Rules, replay: bytes) -> bytes:
    if not rules.keep_replays:
        raise Invalid("replay", "this board keeps no replays. Set its `keep_replays`, or leave this out.")
    if len(replay) > MAX_REPLAY_BYTES:
        raise Invalid("replay", f"is {len(replay):,} bytes once decoded, and the limit is {MAX_REPLAY_BYTES:,}.")
    return replay


def check_score(rules: Rules, score: Number | None, facts: Mapping[str, Number] | None) -> int:
    if rules.scoring is None:
        if facts is not None:
            raise Invalid("facts", "this board has no `scoring` to compute a score from them. Send `score`.")
        if score is None:
            raise Invalid("score", "is required: a number, or a decimal string.")
        return to_units(score, rules.decimals, rules.rounding)
    if score is not None:
        raise Invalid("score", "this board computes the score itself. Send `facts`.")
    if facts is None:
        raise Invalid("facts", f"are required. This board scores {', '.join(rules.scoring)}.")
    _check_names("facts", facts, rules.scoring)
    return _compute_score_from_facts(rules, facts)


def compute_logged_score(rules: Rules, score: int, decimals: int, details: Details | None) -> int:
    """Returns a logged play's score under `rules`, which may differ from the rules that it was logged under."""
    if details and details.part:
        return compute_place_points(rules, details.part)
    if rules.scoring and details and details.facts:
        return _compute_score_from_facts(rules, details.facts)
    return score if decimals == rules.decimals else to_units(to_number(score, decimals), rules.decimals)


def check_bounds(rules: Rules, score: int) -> None:
    lowest, highest = rules.bounds
    if lowest is not None and score < lowest:
        error = f"below the board's `min_score` of {rules.min_score}"
    elif highest is not None and score > highest:
        error = f"above the board's `max_score` of {rules.max_score}"
    else:
        return
    raise Invalid("score", f"{to_number(score, rules.decimals)} is {error}.", code="out_of_bounds")


def check_timing(rules: Rules, play: ValidatedPlay, now: int, *, historic: bool) -> None:
    """Raises a Problem if `play` is in the future or past `late_limit`. A `historic` play is exempt from the limit."""
    if play.played_at > now + MAX_AHEAD:
        raise Invalid("played_at", "is more than 5 minutes ahead. Check the sender's clock.", code="in_the_future")
    if not historic and rules.late_limit is not None and play.played_at < now - rules.late_limit * SECOND:
        detail = f"is older than the board's `late_limit` of {rules.late_limit} seconds."
        raise Conflict(detail, code="too_late", field="played_at")


def check_duplicate_play(play: ValidatedPlay, logged: ValidatedPlay) -> None:
    """Raises Conflict unless `play` is a retry of `logged`, which has the same id."""
    if play.player != logged.player:
        other = "player"
    elif play.score != logged.score:
        other = "score"
    elif play.time_stated and play.played_at != logged.played_at:
        other = "time"
    else:
        return
    detail = f"'{truncate_text(play.id)}' is taken by a play with another {other}. Give each play an id of its own."
    raise Conflict(detail, code="id_conflict", field="id")


def _compute_score_from_facts(rules: Rules, facts: Mapping[str, Number]) -> int:
    total = Decimal(0)
    for name, weight in (rules.scoring or {}).items():
        if name in facts:
            total = EXACT.fma(weight, check_number(f"facts.{name}", facts[name]), total)
    return to_units(total, rules.decimals, rules.rounding, "facts")


def _check_names(
    field: str, values: Mapping[str, Any] | None, allowed_names: Mapping[str, Any] | tuple[str, ...]
) -> None:
    for name in values or ():
        if name not in allowed_names:
            raise Invalid(
                f"{field}.{truncate_text(name)}",
                f"is not one of the board's: {', '.join(allowed_names) or 'it has none'}.",
            )
