"""The strategies of boards that log matches: points by place, and ratings."""

from collections.abc import Collection, Sequence

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.hooks import AcceptedPlays, PlayStrategy, ScoreKey
from rankings.engine.sql.bulk import Lookups
from rankings.engine.sql.log import EARLIEST
from rankings.engine.write.board_transaction import BoardTransaction, RankingChanges
from rankings.engine.write.entrants import Players
from rankings.features.matches import sql
from rankings.features.matches.rating import clear_hidden_flag, put_ratings, rate_matches
from rankings.features.matches.recomputation import finish_recomputations, request_recomputations
from rankings.models import RatingRecomputation
from rankings.models.fields import pack_id
from rankings.rules.board import Rules
from rankings.rules.matches import check_distinct, check_duplicate_match, expand_match
from rankings.rules.plays import ValidatedPlay
from rankings.rules.rating_steps import unpack_before, unpack_steps
from rankings.rules.scores import Number, to_number


class MatchStrategy(PlayStrategy):
    """Logs a match as one play for each of its players. The engine aggregates those."""

    exports_plays = False

    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.takes_matches

    def expand_plays(self, plays: Sequence[ValidatedPlay]) -> Sequence[ValidatedPlay]:
        return [play for match in plays for play in expand_match(self.rules, match)]

    def expand_accepted(self, accepted: AcceptedPlays) -> AcceptedPlays:
        return [(index, play) for index, match in accepted for play in expand_match(self.rules, match)]

    def count_plays(self, plays: Sequence[ValidatedPlay]) -> int:
        return sum(len(match.players) for match in plays)

    def validate_play(self, play: ValidatedPlay) -> None:
        check_distinct(play.players)  # again, since two of the players may have been merged

    def check_duplicate(self, play: ValidatedPlay, original: ValidatedPlay) -> None:
        check_duplicate_match(play, original)

    # These two are not in RatingStrategy, since recomputations may be left from before a change of operator.
    def has_pending_jobs(self, board_id: int, ranking_name: str | None = None) -> bool:
        recomputations = RatingRecomputation.objects.filter(board_id=board_id)
        return (recomputations if ranking_name is None else recomputations.filter(name=ranking_name)).exists()

    def finish_pending_jobs(self, board_id: int) -> None:
        finish_recomputations(board_id)


class RatingStrategy(MatchStrategy):
    """Computes players' standings in match order, since a rating depends on the opponents' ratings."""

    aggregates_plays = False

    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.operator == "rating"

    def get_prefetch_lookups(self, board_id: int, ranking_names: Collection[str]) -> Lookups:
        return {sql.RECOMPUTATIONS_BY_NAME: {(board_id, name) for name in ranking_names}}

    def update_standings(
        self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players
    ) -> set[str]:
        matches = [play for play in plays if play.sides]
        if not (pending_names := rate_matches(board_tx, matches, players)):
            return set()
        return {
            match.id
            for match in matches
            if any(ranking.name in pending_names for ranking in board_tx.board.list_rankings_at(match.played_at))
        }

    def refresh_standing(
        self, board_tx: BoardTransaction, changes: RankingChanges, player: str, players: Players
    ) -> None:
        put_ratings(board_tx, changes, {player: clear_hidden_flag(changes.get_aggregate(player))}, players)

    def read_previous_scores(self, board_tx: BoardTransaction, logged: ValidatedPlay) -> dict[ScoreKey, Number | None]:
        """Reads the rating steps. They cover a player's second match in one list, unlike `previous_scores`."""
        rows = sql.STEPS_BY_KEY(board_tx.database, [(pack_id(board_tx.board.id, logged.sequence_number),)])
        return {
            (name, player): to_number(aggregate.score, self.rules.decimals) if aggregate else None
            for _, packed_steps in rows
            for name, before in unpack_steps(packed_steps).items()
            for player, aggregate in unpack_before(before).items()
        }

    def request_rebuild(self, board_tx: BoardTransaction, layouts: list[BoardSnapshot], cursor: str) -> str | None:
        """Requests a recomputation of the next days' rankings. `cursor` is a timestamp."""
        since = request_recomputations(board_tx, layouts, int(cursor or EARLIEST))
        return None if since is None else str(since)


STRATEGIES = [RatingStrategy, MatchStrategy]
