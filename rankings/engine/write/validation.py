"""The checks of plays that depend on a board's log and on the time."""

from collections.abc import Sequence

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.hooks import WriteBatch
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.write.entrants import check_unmerged, find_players
from rankings.rules.plays import ValidatedPlay, check_bounds, check_timing
from rankings.rules.problems import Conflict, Problem


class PlayValidator:
    """Checks plays against the log and the clock, under the rules of `board.latest`, and runs its write hooks."""

    def __init__(self, database: Database, board: BoardSnapshot, plays: Sequence[ValidatedPlay], now: int) -> None:
        board, play_ids = board.latest, {play.id for play in plays}
        self.database, self.board, self.now = database, board, now
        self.has_voided_plays = False
        self.originals_by_id = log.read_original_plays(
            database, board.id, board.rules, play_ids
        )  # logged or accepted, by id
        self.erased_ids = (
            log.find_erased_play_ids(database, board.id, board.uid, play_ids) if board.has_erasures else set()
        )
        for play_id in self.erased_ids:
            self.originals_by_id.pop(play_id, None)  # a match stays in the log when one of its players is erased
        self.batch = WriteBatch(database, board, plays, now)
        self.hooks = [hook(self.batch) for hook in board.write_hooks]

    def validate_plays(self, plays: Sequence[ValidatedPlay], *, historic: bool) -> list[tuple[int, ValidatedPlay]]:
        """Sets `played_at` on the new `plays`, and returns each with its index. One invalid play rejects them all.

        Raises PlayerMergedError in place of a Problem that a merge of the play's player may have caused.
        """
        rules, strategy, hooks = self.board.rules, self.board.strategy, self.hooks
        new_plays: dict[str, ValidatedPlay] = {}
        accepted = []
        for index, play in enumerate(plays):
            try:
                if original := self.originals_by_id.get(play.id) or new_plays.get(play.id):
                    self._check_duplicate(play, original)
                elif play.id not in self.erased_ids:
                    for hook in hooks:
                        hook.validate(play)
                    strategy.validate_play(play)
                    if play.time_stated or play.restored:
                        check_timing(rules, play, self.now, historic=historic)
                    else:
                        play.played_at = self.now
                    check_bounds(rules, play.score)
                    if not self.board.get_main_rankings(play):
                        raise self._build_no_period_error(play)
                    for hook in hooks:
                        hook.after_validate(play)
                    if play.voided:
                        self.has_voided_plays = True
                    new_plays[play.id] = play
                    accepted.append((index, play))
            except Problem as problem:
                for hook in hooks:
                    hook.after_reject(play)
                raise problem.set_index(index) from None
        self.originals_by_id |= new_plays
        return accepted

    def _build_no_period_error(self, play: ValidatedPlay) -> Conflict:
        if self.board.list_rankings_at(play.played_at):
            detail = f"none of the board's running periods had begun {play.age_seconds:,} seconds before the play."
            return Conflict(detail, code="no_period", field="age_seconds")
        detail = "falls in none of the board's seasons, and the board keeps no other period."
        return Conflict(detail, code="no_period", field="played_at")

    def _check_duplicate(self, play: ValidatedPlay, original: ValidatedPlay) -> None:
        try:
            self.board.strategy.check_duplicate(play, original)
        except Conflict:
            check_unmerged(find_players(self.database, play.players))
            raise
        for hook in self.hooks:
            hook.after_duplicate(play, original)
