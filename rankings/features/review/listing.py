"""Which held plays the review queue shows. It is computed on each read, so it follows rule changes and merges."""

from collections import defaultdict

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.features.review.holding import build_play_sort_key, filter_queued_plays, get_reviewed_rankings
from rankings.models.fields import pack_id
from rankings.rules.plays import ValidatedPlay


def list_queue_keys(board: BoardSnapshot, player: str | None = None) -> list[int]:
    """Lists the primary keys of each visible player's best held plays on `board`, or only those of `player`."""
    board, database = board.latest, Database()
    queued = filter_queued_plays(board.id)
    if player is not None:
        queued = queued.filter(player_id=player)
    plays_by_player: dict[str, list[ValidatedPlay]] = defaultdict(list)
    for play in board.open_log(database).parse_rows(log.PLAYS_BY_KEY(database, list(queued.values_list("pk")))):
        plays_by_player[play.player].append(play)
    return [
        pack_id(board.id, play.sequence_number)
        for plays in plays_by_player.values()
        for play in _select_best_plays(board, plays)
    ]


def _select_best_plays(board: BoardSnapshot, plays: list[ValidatedPlay]) -> list[ValidatedPlay]:
    """Selects those of one player's held `plays` that are their best in some reviewed ranking.

    After a change of rules, plays may have no ranking, or an operator under which none supersedes another. Those
    are all selected, since they still need a decision.
    """
    if len(plays) == 1 or board.rules.operator != "best":
        return plays
    best_plays = []
    covered_rankings: set[RankingRef] = set()
    for play in sorted(plays, key=lambda play: build_play_sort_key(board, play)):
        rankings = get_reviewed_rankings(board, play)
        if not rankings or not covered_rankings.issuperset(rankings):
            best_plays.append(play)
        covered_rankings.update(rankings)
    return best_plays
