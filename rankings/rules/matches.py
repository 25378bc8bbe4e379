"""A match's input, and the plays that represent it in the log.

Each player gets a play. The first is the *primary play*: it has the match's id, sides and metadata, and
represents the match everywhere except in aggregation.
"""

import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType, structs

from rankings.rules.board import MATCH_TIEBREAKS, MAX_PLAYERS, Rules
from rankings.rules.periods import parse_timestamp
from rankings.rules.plays import Details, ValidatedPlay, check_metadata
from rankings.rules.problems import Conflict, Invalid, truncate_text
from rankings.rules.scores import Number, check_number
from rankings.rules.shapes import describe_field
from rankings.rules.sides import Side, SideResult, compute_place_points, compute_side_results, list_side_players
from rankings.rules.text import check_id, check_text

MAX_POINTS = 10**12
ANONYMOUS = "erased-[0-9a-f]{32}"


class SentSide(Struct, forbid_unknown_fields=True, gc=False):
    players: Annotated[
        list[str | int],
        Meta(min_length=1, max_length=MAX_PLAYERS),
        describe_field("The ids of its players. An integer counts as its digits."),
    ]
    place: Annotated[
        Annotated[int, Meta(ge=1, le=10**6)] | UnsetType | None,
        describe_field(
            "1 is first, equal places are a draw, and null did not finish. Left out, it follows from `points`."
        ),
    ] = UNSET
    points: Annotated[Number | None, describe_field("What the side scored, such as its goals. More is better.")] = None
    team: Annotated[str | int | None, describe_field("The team for which its players' points count.")] = None


SentSides = Annotated[list[SentSide], Meta(max_length=MAX_PLAYERS)]


class SentMatch(Struct, forbid_unknown_fields=True, gc=False):
    id: Annotated[
        str | int,
        describe_field(
            "The idempotency key, unique in the board for good. 1 to 128 case-sensitive characters. An integer "
            "counts as its digits."
        ),
    ]
    sides: Annotated[SentSides, describe_field("At least two, with up to 200 players in all, none of them twice.")]
    played_at: Annotated[
        str | None,
        describe_field("ISO 8601 with an offset, at most 5 minutes ahead. By default, now. It decides the periods."),
    ] = None
    names: Annotated[
        dict[str, str] | None, describe_field("Display names by player id, which apply as a play's does.")
    ] = None
    metadata: Annotated[Raw | UnsetType, describe_field("Any JSON, up to 16,384 bytes and 16 levels deep.")] = UNSET


def check_takes_matches(rules: Rules) -> None:
    if not rules.takes_matches:
        raise Invalid(None, "This board takes plays. Matches need `place_points`, or the operator `rating`.")


def check_match(rules: Rules, match_input: SentMatch, played_at: datetime | None = None) -> ValidatedPlay:
    """Validates `match_input` and returns its primary play. `played_at` overrides the input's time."""
    check_takes_matches(rules)
    stated = played_at or match_input.played_at
    timestamp = 0 if stated is None else parse_timestamp("played_at", stated)
    match = build_primary_play(rules, check_id("id", match_input.id), check_sides(rules, match_input.sides), timestamp)
    match.time_stated, match.metadata = stated is not None, check_metadata(match_input.metadata)
    if match_input.names:
        if unknown_ids := match_input.names.keys() - set(match.players):
            raise Invalid("names", f"'{truncate_text(min(unknown_ids))}' is not a player of this match.")
        match.names = {player: check_text("names", name) for player, name in match_input.names.items() if name}
        match.name = match.names.get(match.player)
    return match


def check_sides(rules: Rules, side_inputs: Sequence[SentSide]) -> tuple[Side, ...]:
    """Validates `side_inputs`, and returns the sides with normalized places."""
    if len(side_inputs) < 2:
        raise Invalid("sides", "a match needs at least two.")
    if (size := sum(len(side.players) for side in side_inputs)) > MAX_PLAYERS:
        raise Invalid("sides", f"have {size:,} players. The limit is {MAX_PLAYERS}.")
    points = [None if side.points is None else _check_points(rules, side.points) for side in side_inputs]
    sides = []
    for side, place, scored in zip(side_inputs, _compute_places(side_inputs), points, strict=True):
        players = tuple([check_id("players", player) for player in side.players])
        sides.append(Side(players, place, scored, None if side.team is None else check_id("team", side.team)))
    check_distinct(list_side_players(sides))
    return tuple(sides)


def find_repeated_player(players: Sequence[str]) -> str | None:
    """Returns a player who occurs twice in `players`, which a player merge can cause."""
    return Counter(players).most_common(1)[0][0] if len(set(players)) < len(players) else None


def check_distinct(players: Sequence[str]) -> None:
    if (player := find_repeated_player(players)) is not None:
        raise Invalid("sides", f"'{truncate_text(player)}' is in the match twice.")


def _check_points(rules: Rules, points: Number) -> Number:
    if abs(check_number("points", points)) > MAX_POINTS:
        raise Invalid("points", f"must be within ±{MAX_POINTS:,}.")
    if points == int(points):
        return int(points)
    if rules.tiebreaks:
        raise Invalid("points", f"must be whole on this board, whose tiebreaks add them up. {points} is not.")
    return points


def _compute_places(sides: Sequence[SentSide]) -> list[int | None]:
    """Returns each side's place. A draw skips the following places, so 1, 1, 2 becomes 1, 1, 3."""
    finishers = [side for side in sides if side.place is not None]
    stated = [side.place for side in finishers if isinstance(side.place, int)]
    points = [side.points for side in finishers if side.points is not None]
    if len(points) not in (0, len(finishers)):
        raise Invalid("points", "must be given for every side that finished, or for none.")
    if not stated and len(points) == len(finishers):
        stated = [1 + sum(other > own for other in points) for own in points]
    if len(stated) < len(finishers):
        raise Invalid("place", "is required for every side, unless they all give `points` instead.")
    # If nobody is first because the leading sides did not finish, the finishers move up: null, 2, 3 becomes null, 1, 2.
    if (vacant_count := min(stated, default=1) - 1) <= len(sides) - len(finishers):
        stated = [place - vacant_count for place in stated]
    normalized_places, next_free = {}, 1
    for place in sorted(set(stated)):
        normalized_places[place] = max(place, next_free)
        next_free = normalized_places[place] + stated.count(place)
    stated_places = iter(stated)
    return [None if side.place is None else normalized_places[next(stated_places)] for side in sides]


def build_primary_play(rules: Rules, match_id: str, sides: tuple[Side, ...], played_at: int) -> ValidatedPlay:
    """Builds the primary play of a match from its validated `sides`."""
    side_result = compute_side_results(sides)[0]
    details = _build_details(sides, 0, side_result)
    details.sides = sides
    return ValidatedPlay(
        match_id, sides[0].players[0], compute_place_points(rules, side_result), played_at, 1, sides[0].team, details
    )


def expand_match(rules: Rules, match: ValidatedPlay) -> list[ValidatedPlay]:
    """Returns all plays of `match`, the primary play first. Secondary plays get their ids when they are logged."""
    sides, plays = match.sides, [match]
    for index, (side, side_result) in enumerate(zip(sides, compute_side_results(sides), strict=True)):
        if players := side.players if index else side.players[1:]:
            score, details = compute_place_points(rules, side_result), _build_details(sides, index, side_result)
            for player in players:
                play = ValidatedPlay("", player, score, match.played_at, 1, side.team, details, primary_play=match)
                play.time_stated, play.voided = match.time_stated, match.voided
                play.name = match.names.get(player) if match.names else None
                plays.append(play)
    return plays


def _build_details(sides: Sequence[Side], index: int, side_result: SideResult) -> Details:
    """Builds the details of `sides[index]`. Tiebreaks are stored on every board, since a rule change may enable
    them.
    """
    scored = sides[index].points
    if not isinstance(scored, int):
        return Details(part=side_result)
    conceded = max((side.points for n, side in enumerate(sides) if n != index and side.points is not None), default=0)
    return Details(
        tiebreaks=dict(zip(MATCH_TIEBREAKS, (scored - int(conceded), scored), strict=True)), part=side_result
    )


def replace_player_ids(play: ValidatedPlay, new_ids: Mapping[str, str]) -> ValidatedPlay:
    """Copies a play or a match, with some of its players' ids replaced."""
    play = structs.replace(play, player=new_ids.get(play.player, play.player))
    if play.details and play.details.sides:
        sides = [structs.replace(side, players=tuple(new_ids.get(p, p) for p in side.players)) for side in play.sides]
        play.details = structs.replace(play.details, sides=tuple(sides))
        play.names = play.names and {new_ids.get(player, player): name for player, name in play.names.items()}
    return play


def hash_sides(sides: Sequence[Side]) -> str:
    """Hashes the players, places and points of `sides`, independently of their order."""
    lines = sorted(msgspec.json.encode([sorted(side.players), side.place, side.points]) for side in sides)
    return hashlib.sha256(b"".join(lines)).hexdigest()[:32]


def check_duplicate_match(match: ValidatedPlay, logged: ValidatedPlay) -> None:
    """Raises Conflict unless `match` is a retry of `logged`, which has the same id."""
    if hash_sides(match.sides) != (logged.original_digest or hash_sides(logged.sides)):
        other = "other sides"
    elif match.time_stated and match.played_at != logged.played_at:
        other = "another time"
    else:
        return
    detail = f"'{truncate_text(match.id)}' is taken by a match with {other}. Give each match an id of its own."
    raise Conflict(detail, code="id_conflict", field="id")


def generate_anonymous_id() -> str:
    """Returns a random id that replaces an erased player's id in their matches."""
    return f"erased-{secrets.token_hex(16)}"


def is_anonymous(player: str) -> bool:
    return player.startswith("erased-") and bool(re.fullmatch(ANONYMOUS, player))
