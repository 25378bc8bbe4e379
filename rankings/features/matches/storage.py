"""Updating the plays of matches that are already in the log."""

from collections.abc import Collection, Mapping

from rankings.engine.sql import log
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import get_or_create_players
from rankings.features.leagues.cohort_assignment import assign_cohorts
from rankings.features.matches import sql
from rankings.features.matches.recomputation import restart_recomputations
from rankings.features.matches.sql import MatchPosition
from rankings.features.search.indexing import index_players
from rankings.models import Play
from rankings.models.fields import pack_id
from rankings.rules.matches import expand_match, replace_player_ids
from rankings.rules.plays import ValidatedPlay


def get_play_key(board_tx: BoardTransaction, play: ValidatedPlay) -> int:
    return pack_id(board_tx.board.id, play.sequence_number)


def get_match_position(board_tx: BoardTransaction, match: ValidatedPlay) -> MatchPosition:
    return MatchPosition(match.played_at, get_play_key(board_tx, match))


def read_matches_by_plays(board_tx: BoardTransaction, keys: Collection[int]) -> list[ValidatedPlay]:
    """Reads the matches that contain the plays in `keys`, including voided matches."""
    primary_keys = [(key,) for key in sql.find_primary_keys(board_tx.database, keys)]
    return [
        log.parse_play_row(board_tx.board.latest.rules, row)
        for row in log.PLAYS_BY_KEY(board_tx.database, primary_keys)
    ]


def read_player_matches(board_tx: BoardTransaction, player: str) -> list[ValidatedPlay]:
    """Reads all matches of `player`, including voided matches."""
    plays = Play.objects.filter(board_id=board_tx.board.id, player_id=player)
    return read_matches_by_plays(board_tx, list(plays.values_list("pk", flat=True)))


def rename_in_sides(board_tx: BoardTransaction, matches: Collection[ValidatedPlay], new_ids: Mapping[str, str]) -> None:
    """Applies `new_ids` to the players in the sides of `matches`. The caller reassigns their plays."""
    rows = [
        (get_play_key(board_tx, match), log.serialize_details(replace_player_ids(match, new_ids).details))
        for match in matches
    ]
    sql.SET_DETAILS(board_tx.database, rows)
    restart_recomputations(board_tx.board.id)


def rebuild_secondary_plays(board_tx: BoardTransaction, primary_keys: Collection[int]) -> None:
    """Replaces the secondary plays of voided matches whose primary plays have just been given new sides.

    The new plays are voided too, until the caller restores the matches.
    """
    database, rules = board_tx.database, board_tx.board.latest.rules
    matches = read_matches_by_plays(board_tx, primary_keys)
    sql.DELETE_PLAYS(database, [(key,) for key in sql.find_secondary_keys(database, primary_keys)])
    players = get_or_create_players(database, {player: "" for match in matches for player in match.players})
    secondary_plays = [play for match in matches for play in expand_match(rules, match)[1:]]
    for play in secondary_plays:
        board_tx.append_play(play, None)
    board_tx.write_plays()
    log.SET_VOIDED(database, [(get_play_key(board_tx, play), True) for play in secondary_plays])
    if rules.league:
        assign_cohorts(board_tx, matches + secondary_plays, players, board_tx.now)
    # The indexing job processes the log in order, and may already have passed the primary plays.
    index_players(database, board_tx.board.id, {match.player for match in matches})
    # Any remaining rating steps refer to the previous players.
    sql.DELETE_STEPS(database, [(key,) for key in primary_keys])
    restart_recomputations(board_tx.board.id)
