"""Adds appended plays to their standings, at a cost that is independent of the length of the log."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.hooks import AcceptedPlays
from rankings.engine.write.board_transaction import BoardTransaction, RankingChanges
from rankings.engine.write.entrants import Players, fetch_team_names
from rankings.engine.write.recompute import (
    Differences,
    apply_differences,
    check_aggregate,
    list_standing_rankings,
    recompute_standings,
)
from rankings.rules.aggregation import add_late_plays, add_play, mark_hidden, sort_plays_by_time
from rankings.rules.plays import ValidatedPlay, compute_logged_score
from rankings.rules.problems import Invalid


def backfill_standings(
    board_tx: BoardTransaction, board: BoardSnapshot, plays: Sequence[ValidatedPlay], players: Players
) -> None:
    """Fetches the standings of `plays` in the layout `board`, and recomputes any player who has none in it yet.

    A player's standings in one layout all exist or are all missing, so each player is recomputed once.
    """
    standing_keys = [
        (ranking, play.player)
        for play in plays
        for ranking in list_standing_rankings(board, play, players[play.player])
    ]
    board_tx.fetch_standings(standing_keys, board)
    missing = {player for _, player in standing_keys}
    missing -= {
        player for ranking, player in standing_keys if board_tx.ranking_changes[ranking.name].get_aggregate(player)
    }
    missing -= {
        player for changes, player in board_tx.fetch_all_standings(missing, of_teams=False) if changes.board is board
    }
    if missing:
        recompute_standings(board_tx, missing, only=board)


def rescore_plays(board: BoardSnapshot, accepted: AcceptedPlays) -> AcceptedPlays:
    """Rescores plays that were validated under `board.latest` by `board.rules`, and drops those that these reject."""
    rescored = []
    for index, play in accepted:
        try:
            score = compute_logged_score(board.rules, play.score, board.latest.rules.decimals, play.details)
        except Invalid:
            continue
        rescored.append((index, structs.replace(play, score=score)))
    return rescored


def update_player_standings(
    board_tx: BoardTransaction, board: BoardSnapshot, accepted: AcceptedPlays, players: Players
) -> None:
    """Adds the `accepted` plays to their players' standings, which must have been fetched."""
    rules, changes_by_name = board.rules, board_tx.ranking_changes
    late: dict[tuple[RankingChanges, str], list[ValidatedPlay]] = defaultdict(list)
    for index, play in accepted:
        player = play.player
        player_info = players[player]
        # Equal standings give equal results, as a new player's do in all rankings, so the last result is reused.
        last_before = last_after = None
        for ranking in list_standing_rankings(board, play, player_info):
            changes = changes_by_name[ranking.name]
            before = changes.current.get(player)
            if late and (changes, player) in late:
                late[changes, player].append(play)
            elif last_after is not None and before == last_before:
                changes.current[player] = last_after
            elif (aggregate := add_play(rules, None if before is None else before.aggregate, play)) is None:
                late[changes, player].append(play)
            elif check_aggregate(board, aggregate, player, index):
                board_tx.put_standing(
                    changes, player, player_info.name, mark_hidden(aggregate) if player_info.hidden else aggregate
                )
                last_before, last_after = before, changes.current[player]
    if late:
        _aggregate_late_plays(board_tx, board, late, players)


def _aggregate_late_plays(
    board_tx: BoardTransaction,
    board: BoardSnapshot,
    late: Mapping[tuple[RankingChanges, str], list[ValidatedPlay]],
    players: Players,
) -> None:
    """Aggregates out-of-order plays. It reads the log only from each player's earliest play in `late`."""
    since: dict[str, int] = {}
    for (_, player), plays in late.items():
        earliest = min(play.played_at for play in plays)
        since[player] = min(earliest, since.get(player, earliest))
    board_tx.write_plays()
    recent: dict[tuple[str, str], list[ValidatedPlay]] = defaultdict(list)
    for play in board.open_log(board_tx.database).read_recent_plays(since):
        for ranking in board.list_player_rankings(play):
            recent[ranking.name, play.player].append(play)
    for (changes, player), plays in late.items():
        before, player_info = changes.get_aggregate(player), players[player]
        assert before
        aggregate = add_late_plays(board.rules, before, plays, sort_plays_by_time(recent[changes.ranking.name, player]))
        if check_aggregate(board, aggregate, player):
            board_tx.put_standing(
                changes, player, player_info.name, mark_hidden(aggregate) if player_info.hidden else aggregate
            )


def update_team_standings(
    board_tx: BoardTransaction, board: BoardSnapshot, accepted: AcceptedPlays, players: Players
) -> None:
    """Adds the plays of players who are not hidden to their teams' standings."""
    contributions: list[tuple[int, ValidatedPlay, RankingRef, str]] = [
        (index, play, ranking, play.team)
        for index, play in accepted
        if play.team and not players[play.player].hidden
        for ranking in board.list_team_rankings(play)
    ]
    if not contributions:
        return
    names = fetch_team_names(board_tx, {team for *_, team in contributions})
    board_tx.fetch_standings([(ranking, team) for _, _, ranking, team in contributions], board)
    late: Differences = {}
    for index, play, ranking, team in contributions:
        changes = board_tx.ranking_changes[ranking.name]
        if (ranking, team) in late or not (
            aggregate := add_play(board.rules, changes.get_aggregate(team), play, of_team=True)
        ):
            late.setdefault((ranking, team), ([], []))[1].append(play)
        elif check_aggregate(board, aggregate, team, index):
            board_tx.put_standing(changes, team, names[team], aggregate)
    if late:
        apply_differences(board_tx, board, late)
