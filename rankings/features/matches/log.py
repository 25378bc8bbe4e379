"""Finding a board's matches, and serializing them for callers with an API key."""

from collections.abc import Iterable, Set
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import UNSET, Raw, Struct, UnsetType

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import list_plays_before
from rankings.engine.read.selection import Selection
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.write.entrants import find_players
from rankings.models import Play
from rankings.rules.matches import check_takes_matches, is_anonymous
from rankings.rules.periods import to_micros
from rankings.rules.problems import NotFound, truncate_text
from rankings.rules.scores import Number
from rankings.rules.shapes import describe_field
from rankings.rules.sides import Side, list_side_players
from rankings.rules.text import check_id


class ShownSide(Struct, omit_defaults=True):
    players: Annotated[list[str | None], describe_field("The ids of its players. An erased player is null.")]
    place: Annotated[int | None, describe_field("Tied sides share a place: 1, 1, 3. Null if the side did not finish.")]
    points: Annotated[Number | None, describe_field("What the side scored, such as its goals.")] = None
    team: Annotated[str | None, describe_field("The team for which its players' points count.")] = None
    hidden: Annotated[bool, describe_field("Present while any of its players is hidden.")] = False


class ShownMatch(Struct, omit_defaults=True):
    id: Annotated[str, describe_field("The match's id.")]
    played_at: Annotated[datetime, describe_field("When it was played.")]
    sides: Annotated[list[ShownSide], describe_field("In the order in which they were sent.")]
    voided: Annotated[bool, describe_field("A voided match stays in the log and counts nowhere.")]
    corrected: Annotated[bool, describe_field("Whether its sides have been changed since it was sent.")]
    metadata: Annotated[Raw | UnsetType, describe_field("Any JSON, up to 16,384 bytes and 16 levels deep.")] = UNSET
    pending: Annotated[
        bool,
        describe_field("Present after a change, while ratings are recomputed and the old ones are served."),
    ] = False


class MatchPage(NamedTuple):
    primary_plays: list[Play]
    next_sequence_number: int | None  # the next page's cursor, or None on the last page


def get_sides(primary_play: Play) -> tuple[Side, ...]:
    return log.read_details(primary_play.details or "{}").sides or ()


def serialize_sides(sides: Iterable[Side], hidden_players: Set[str] = frozenset()) -> list[ShownSide]:
    return [
        ShownSide(
            [None if is_anonymous(player) else player for player in side.players],
            side.place,
            side.points,
            side.team,
            not hidden_players.isdisjoint(side.players),
        )
        for side in sides
    ]


def serialize_matches(primary_plays: Iterable[Play]) -> list[ShownMatch]:
    """Builds the API form of each match, with one query for all of their hidden players."""
    matches = [(primary_play, get_sides(primary_play)) for primary_play in primary_plays]
    # An erased player's anonymous row is hidden too, but is serialized as null instead.
    players = {player for _, sides in matches for player in list_side_players(sides) if not is_anonymous(player)}
    hidden_players = {player for player, player_row in find_players(Database(), players).items() if player_row.hidden}
    return [
        ShownMatch(
            primary_play.play_id,
            primary_play.played_at,
            serialize_sides(sides, hidden_players),
            primary_play.voided,
            bool(primary_play.original),
            Raw(primary_play.metadata) if primary_play.metadata else UNSET,
        )
        for primary_play, sides in matches
    ]


def serialize_match(primary_play: Play) -> ShownMatch:
    return serialize_matches([primary_play])[0]


def derive_redacted_match_id(board: BoardSnapshot, match_id: str) -> str:
    """Returns the id that replaces `match_id` when that contains an erased player's id or name."""
    return f"erased-{log.hash_erased_play_id(board.uid, match_id)}"


def find_match(board: BoardSnapshot, match_id: str) -> Play:
    """Finds a match's primary play. The original `match_id` still finds it after erasure has redacted the id."""
    check_takes_matches(board.latest.rules)
    for play_id in (check_id("id", match_id), derive_redacted_match_id(board, match_id)):
        primary_play = Play.objects.filter(board_id=board.id, play_id=play_id).first()
        if primary_play and primary_play.is_match:
            return primary_play
    raise NotFound(f"This board has no match '{truncate_text(match_id)}'.", code="no_such_match")


def find_primary_plays(plays: Iterable[Play]) -> list[Play]:
    """Returns the primary play of the match of each of `plays`, in the same order."""
    plays = list(plays)
    plays_by_key = Play.objects.in_bulk([play.match for play in plays if play.match])
    return [plays_by_key[play.match] if play.match else play for play in plays]


def list_matches_before(board: BoardSnapshot, sequence_number: int | None, player: str | None, limit: int) -> MatchPage:
    """Lists the matches of `board` or `player` in descending order, below `sequence_number` if that is given."""
    check_takes_matches(board.latest.rules)
    plays = list_plays_before(board, sequence_number, player)
    # The extra row shows whether there is a next page. `match` has no index that could mislead the planner here.
    page = list((plays.filter(match=None) if player is None else plays)[: limit + 1])
    return MatchPage(find_primary_plays(page[:limit]), page[limit - 1].sequence_number if page[limit:] else None)


def is_recomputing_ratings(board: BoardSnapshot, played_at: datetime) -> bool:
    """Returns whether any served ranking that contains `played_at` has a pending rating recomputation."""
    return any(
        Selection(board, ranking).is_recomputing_ratings() for ranking in board.list_rankings_at(to_micros(played_at))
    )
