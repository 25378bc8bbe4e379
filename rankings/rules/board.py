"""A board's rules: their fields, their defaults and their valid combinations."""

import re
from collections.abc import Mapping, Sequence
from datetime import time
from functools import cache, cached_property
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, Struct

from rankings.rules.client_plays import ClientPlays, check_client_plays
from rankings.rules.leagues import League, check_league
from rankings.rules.periods import WEEKDAYS, Calendar, Weekday
from rankings.rules.problems import Invalid, convert_validation_error, truncate_text
from rankings.rules.rating_systems import RatingSystem, check_rating_system
from rankings.rules.scores import Number, check_number, to_units
from rankings.rules.shapes import describe_field
from rankings.rules.tiers import (
    FOR_LEAGUE,
    FOR_PLAYERS,
    FOR_SEGMENT,
    FOR_TEAMS,
    Tiers,
    check_audiences,
    check_reachable,
    check_tiers,
)

Direction = Literal["high", "low"]
PeriodKind = Literal["all", "day", "week", "month", "year", "season"]
Seconds = Annotated[int, Meta(ge=0, le=10 * 366 * 86_400)]

# A play's columns in a file. The board's tiebreaks, segments and facts come between these, so they need other names.
FIRST_COLUMNS = ("id", "player", "name", "score", "played_at", "attempts", "team", "team_name")
LAST_COLUMNS = ("metadata", "voided")
_RESERVED = {*FIRST_COLUMNS, *LAST_COLUMNS, "rank"}
# Per match. A player's index in the match must fit in `PLAYER_INDEX_BITS`.
MAX_PLAYERS = 200
MAX_PLACE_POINTS = 10**6
# The tiebreaks that a match fills from its sides' points.
MATCH_TIEBREAKS = ("difference", "scored")
_COLUMN_NAME = re.compile(r"[^\W\d_]\w{0,31}")


class Tiebreak(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, describe_field("1 to 32 letters, digits or `_`, led by a letter.")]
    order: Annotated[Direction, describe_field("Whether a high or a low value wins.")] = "high"


class Rules(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, dict=True):
    operator: Annotated[
        Literal["sum", "best", "last", "ratio", "rating"],
        describe_field(
            "How a player's plays are aggregated. `ratio` is Σ score / Σ attempts, and `rating` takes matches."
        ),
    ] = "sum"
    order: Annotated[Direction, describe_field("Whether a high or a low score wins.")] = "high"
    ties: Annotated[
        Literal["first", "shared", "dense"],
        describe_field("`first`: the first achiever wins (1, 2, 3). `shared`: 1, 1, 3. `dense`: 1, 1, 2."),
    ] = "first"
    decimals: Annotated[
        int,
        Meta(ge=0, le=6),
        describe_field("The decimal places of a score. A ratio is shown rounded to this, and ranked unrounded."),
    ] = 0
    rounding: Annotated[
        Literal["refuse", "nearest", "down", "up"], describe_field("What a score with more places gets.")
    ] = "refuse"
    display: Annotated[
        Literal["number", "duration"],
        describe_field("With `duration`, pages show 83.04 as 1:23.040, and imports read that form."),
    ] = "number"
    periods: Annotated[
        tuple[PeriodKind, ...],
        Meta(min_length=1, max_length=6),
        describe_field("The rankings that each play feeds. The first is the default for reads."),
    ] = ("all", "week")
    late_limit: Annotated[
        Seconds | None, describe_field("Seconds after its `played_at` past which a new play is refused.")
    ] = None
    timezone: Annotated[str, describe_field("The IANA time zone in which periods turn over.")] = "UTC"
    day_starts_at: Annotated[str, describe_field("The local time at which they do, as `HH:MM`.")] = "00:00"
    week_starts_on: Annotated[
        Weekday, describe_field("The first day of a week, which is named for the ISO week that holds that day.")
    ] = "monday"
    min_score: Annotated[Number | None, describe_field("The lowest score that one play may have.")] = None
    max_score: Annotated[Number | None, describe_field("The highest score that one play may have.")] = None
    scoring: Annotated[
        Annotated[dict[str, Number], Meta(min_length=1, max_length=50)] | None,
        describe_field("A weight for each fact. The server then computes scores from `facts`, and refuses a `score`."),
    ] = None
    min_attempts: Annotated[
        int,
        Meta(ge=1, le=10**9),
        describe_field("A ratio is ranked from this many attempts on, and a rating from so many matches."),
    ] = 1
    count_best: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None,
        describe_field("On `sum`, only so many of a player's best plays count. Where low wins, they need that many."),
    ] = None
    place_points: Annotated[
        Annotated[tuple[Number, ...], Meta(min_length=1, max_length=MAX_PLAYERS)] | None,
        describe_field("What first place scores, then second, and so on. The board then takes matches, and no plays."),
    ] = None
    draw_points: Annotated[
        Number | None,
        describe_field("What each side of a draw scores. Null shares the points of the places that they cover."),
    ] = None
    countback: Annotated[
        Annotated[int, Meta(ge=1, le=30)] | None,
        describe_field(
            "After the tiebreaks, more first places win, then more seconds, and so on for this many places."
        ),
    ] = None
    rating: Annotated[
        RatingSystem | None, describe_field("With the operator `rating`, its system. By default, Elo.")
    ] = None
    tiebreaks: Annotated[
        tuple[Tiebreak, ...],
        Meta(max_length=3),
        describe_field("Compared in turn after the score. Summed on `sum` and `ratio`."),
    ] = ()
    segments: Annotated[
        tuple[str, ...],
        Meta(max_length=3),
        describe_field("Names, such as `country`, each of whose values gets rankings of its own."),
    ] = ()
    teams: Annotated[bool, describe_field("Whether teams are ranked too. For `sum` and `ratio`.")] = False
    league: Annotated[
        League | None, describe_field("Divisions whose players compete in small cohorts each period.")
    ] = None
    tiers: Annotated[
        Tiers, describe_field("Bands of the ranking, best first. Each has one of `top`, `top_percent` and `min_score`.")
    ] = ()
    finalize_after: Annotated[
        Seconds | None,
        describe_field("Seconds after a period ends at which its awards are finalized. Null leaves it to an admin."),
    ] = 3600
    keep_top: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        describe_field("Redis keeps only so many entries of a ranking, and lists end there. Not with `dense` ties."),
    ] = None
    keep_replays: Annotated[
        int,
        Meta(ge=0, le=1000),
        describe_field(
            "Lets plays carry a `replay`, which is kept while it achieves one of so many places at a period's top."
        ),
    ] = 0
    client_plays: Annotated[
        ClientPlays | None,
        describe_field("Lets player tokens send plays, within these limits. `{}` takes the defaults."),
    ] = None

    @cached_property
    def calendar(self) -> Calendar:
        turnover = time.fromisoformat(self.day_starts_at)
        return Calendar(ZoneInfo(self.timezone), turnover, WEEKDAYS.index(self.week_starts_on))

    @cached_property
    def tiebreak_names(self) -> tuple[str, ...]:
        return tuple(tiebreak.name for tiebreak in self.tiebreaks)

    @cached_property
    def tiebreak_signs(self) -> tuple[int, ...]:
        """-1 where high wins and 1 where low wins, for each tiebreak and then each countback place."""
        named = tuple(-1 if tiebreak.order == "high" else 1 for tiebreak in self.tiebreaks)
        return named + (-1,) * (self.countback or 0)

    @cached_property
    def takes_matches(self) -> bool:
        return self.operator == "rating" or self.place_points is not None

    @cached_property
    def min_play_count(self) -> int:
        """The number of plays or matches that a player needs to be ranked. A ratio uses `min_attempts` instead."""
        if self.operator == "rating":
            return self.min_attempts
        return self.count_best if self.count_best and self.order == "low" else 1

    @cached_property
    def place_units(self) -> tuple[int, ...]:
        return tuple(_to_place_units(self, "place_points", points) for points in self.place_points or ())

    @cached_property
    def draw_units(self) -> int | None:
        return None if self.draw_points is None else _to_place_units(self, "draw_points", self.draw_points)

    @cached_property
    def audiences(self) -> list[str]:
        """The valid values of a tier's `for` on this board."""
        teams = [FOR_TEAMS] if self.teams else []
        league = [FOR_LEAGUE] if self.league else []
        return [FOR_PLAYERS, *teams, *league, *(FOR_SEGMENT + name for name in self.segments)]

    @cached_property
    def bounds(self) -> tuple[int | None, ...]:
        """Returns `min_score` and `max_score`, in units."""
        limits = {"min_score": self.min_score, "max_score": self.max_score}
        return tuple(None if v is None else to_units(v, self.decimals, field=name) for name, v in limits.items())

    def has_same_ranking(self, other: Rules) -> bool:
        """Returns whether standings aggregated under these rules are also valid under `other`."""
        return _get_ranking_signature(self) == _get_ranking_signature(other)


_DEFAULTS = Rules()


def _to_place_units(rules: Rules, field: str, points: Number) -> int:
    if abs(check_number(field, points)) > MAX_PLACE_POINTS:
        raise Invalid(field, f"must be within ±{MAX_PLACE_POINTS:,}.")
    return to_units(points, rules.decimals, field=field)


def _get_ranking_signature(rules: Rules) -> tuple[object, ...]:
    dated = set(rules.periods) - {"all", "season"}
    return (
        (rules.operator, rules.order, rules.ties, rules.decimals, rules.min_attempts, rules.tiebreaks),
        (rules.scoring, rules.scoring and rules.rounding),
        (rules.count_best, rules.place_points, rules.draw_points, rules.countback, rules.rating),
        (set(rules.periods) - {"season"}, dated and rules.calendar, set(rules.segments), rules.teams),
    )


def convert_to_struct[T](fields: object, struct_type: type[T]) -> T:
    try:
        return msgspec.convert(fields, struct_type)
    except msgspec.ValidationError as error:
        raise convert_validation_error(error) from None


def make_rules(fields: Mapping[str, Any], previous_rules: Rules | None = None) -> Rules:
    """Converts `fields` to Rules and validates them. `previous_rules` are those that the board has now, if any."""
    rules = _resolve_rating_system(convert_to_struct(fields, Rules), previous_rules)
    _check_matches(rules)
    _check_calendar(rules)
    _check_columns([*rules.tiebreak_names, *rules.segments, *(rules.scoring or ())])
    check_tiers(rules.tiers)
    check_audiences(rules.tiers, rules.audiences)
    if rules.league:
        check_league(rules.league, rules.periods, rules.tiers)
        if rules.client_plays and rules.client_plays.review_top:
            raise Invalid("client_plays.review_top", "cannot go with a league, whose cohorts do not wait for a review.")
    check_reachable(rules.tiers, rules.order)
    for name, weight in (rules.scoring or {}).items():
        check_number(f"scoring.{name}", weight)
    lowest, highest = rules.bounds
    if lowest is not None and highest is not None and lowest > highest:
        raise Invalid("min_score", "is above `max_score`, so no play could count.")
    if rules.keep_top and rules.ties == "dense":
        raise Invalid("keep_top", "cannot go with dense ties, which need every distinct score kept.")
    if rules.count_best and rules.operator != "sum":
        raise Invalid("count_best", "adds up a player's best plays, so it needs the `sum` operator.")
    if rules.count_best and rules.teams:
        raise Invalid("count_best", "cannot go with `teams`, which count every play of their players.")
    if rules.teams and rules.operator not in ("sum", "ratio"):
        raise Invalid("teams", "add up their players' plays, so they need the `sum` or `ratio` operator.")
    if rules.min_attempts > 1 and rules.operator not in ("ratio", "rating"):
        raise Invalid("min_attempts", "applies to the `ratio` and `rating` operators only.")
    if rules.client_plays:
        check_client_plays(rules.client_plays, rules.operator, rules.order, rules.min_score)
    return rules


def _resolve_rating_system(rules: Rules, previous_rules: Rules | None) -> Rules:
    """Fills in the default `rating` for the `rating` operator, and clears it when the operator changes."""
    if rules.operator == "rating":
        return msgspec.structs.replace(rules, rating=check_rating_system(rules.rating or RatingSystem()))
    if rules.rating and not (previous_rules and previous_rules.rating == rules.rating):
        raise Invalid("rating", "needs the `rating` operator.")
    return msgspec.structs.replace(rules, rating=None)


def _check_matches(rules: Rules) -> None:
    if not rules.place_units:
        if rules.draw_points is not None or rules.countback:
            raise Invalid("countback" if rules.countback else "draw_points", "needs `place_points`.")
    elif rules.operator != "sum":
        raise Invalid("place_points", "are added up, so they need the `sum` operator.")
    elif rules.draw_units is not None and rules.draw_units > max(rules.place_units):
        raise Invalid("draw_points", "are more than any place scores.")
    if not rules.takes_matches:
        return
    if rules.order == "low":
        raise Invalid("order", "must be `high` on a board of matches, or missing one would help.")
    for field in ("scoring", "segments", "min_score", "max_score", "keep_replays", "client_plays"):
        if getattr(rules, field) != getattr(_DEFAULTS, field):
            raise Invalid(field, "is for plays, and this board takes matches.")
    if rules.operator == "rating" and rules.tiebreaks:
        raise Invalid("tiebreaks", "cannot go with ratings, which do not add up a side's points.")
    if rules.operator == "rating" and rules.league:
        raise Invalid("league", "cannot go with ratings, which are won against the whole board and not a cohort.")
    if not set(rules.tiebreak_names) <= set(MATCH_TIEBREAKS):
        raise Invalid("tiebreaks", "can only be `difference` and `scored` on a board of matches, which fill no others.")


@cache
def get_time_zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def check_zone(zone: str) -> str:
    if zone != "UTC" and zone not in get_time_zones():
        raise Invalid("timezone", f"'{truncate_text(zone)}' is not an IANA time zone, such as Asia/Tokyo.")
    return zone


def _check_calendar(rules: Rules) -> None:
    if len(set(rules.periods)) < len(rules.periods):
        raise Invalid("periods", "lists a period twice.")
    check_zone(rules.timezone)
    if not re.fullmatch(r"([01][0-9]|2[0-3]):[0-5][0-9]", rules.day_starts_at):
        raise Invalid("day_starts_at", "must be a time of day as HH:MM, such as 04:00.")


def _check_columns(names: Sequence[str]) -> None:
    used_names = {_normalize_column_name(name) for name in _RESERVED}
    for name in names:
        if not _COLUMN_NAME.fullmatch(name):
            error = "must be 1 to 32 letters, digits or '_', led by a letter"
        elif _normalize_column_name(name) in used_names:
            error = "is taken by another field of a play"
        else:
            used_names.add(_normalize_column_name(name))
            continue
        raise Invalid(None, f"The name '{truncate_text(name)}' in `tiebreaks`, `segments` or `scoring` {error}.")


def _normalize_column_name(name: str) -> str:
    return name.casefold().replace("_", "")
