"""The checks of a token's play that need SQL. They run under the play's locks, with one query for a whole batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.hooks import WriteBatch, WriteHook
from rankings.engine.sql.board_writes import KNOWN_SEGMENTS, count_segment_values
from rankings.engine.sql.bulk import Lookups
from rankings.engine.write.entrants import check_unmerged, find_players
from rankings.features.tokens import sql
from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Invalid, Unauthorized
from rankings.rules.scores import Number
from rankings.rules.token_plays import MAX_RUN_DURATION, MAX_SEGMENT_VALUES, check_score_rate


class TokenHook(WriteHook):
    """Reads the tokens and runs of a batch's plays. A batch with no token makes no query."""

    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.client_plays is not None

    @classmethod
    def prefetch(cls, board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> Lookups:
        return {sql.PENDING_NAMES: {(play.token.hex(),) for play in plays if play.token}}

    def __init__(self, batch: WriteBatch) -> None:
        super().__init__(batch)
        token_plays = [(play.token.hex(), play.id) for play in batch.plays if play.token]
        digests = {(digest,) for digest, _ in token_plays}
        self.names_by_digest: dict[str, str] = dict(sql.PENDING_NAMES(batch.database, digests))
        limits = batch.board.rules.client_plays
        self.max_per_second = limits.max_per_second if limits else None
        run_keys = [(batch.board.id, play_id) for _, play_id in token_plays] if self.max_per_second else []
        self.run_start_times: dict[str, int] = dict(sql.RUNS_BY_PLAY(batch.database, run_keys))
        self.new_values_by_segment: dict[str, set[str]] = defaultdict(set)

    def validate(self, play: ValidatedPlay) -> None:
        """Checks a token's play, and sets its `played_at` from its run and its `name` from its token."""
        if not play.token:
            return
        # This process's token cache may be stale, and a play that followed an erasure would recreate the player.
        if (name := self.names_by_digest.get(play.token.hex())) is None:
            raise Unauthorized("The token has been revoked.")
        if self.max_per_second:
            play.played_at, play.time_stated = self._check_run(play, self.max_per_second), True
        if play.details and play.details.segments:
            self._check_segments(play.details.segments)
        play.name = name or None

    def after_reject(self, play: ValidatedPlay) -> None:
        if play.token:
            # After a merge that this process's token cache lacks, the run belongs to the new player id.
            check_unmerged(find_players(self.batch.database, [play.player]))

    def _check_run(self, play: ValidatedPlay, max_per_second: Number) -> int:
        """Checks `play.score` against the duration of its run. Returns the run's start time."""
        started_at, now = self.run_start_times.get(play.id), self.batch.now
        if started_at is None or started_at < now - MAX_RUN_DURATION:
            detail = "must be that of the player's latest run, from the last hour. Start one with POST …/runs."
            raise Invalid("id", detail, code="no_such_run")
        check_score_rate(self.batch.board.rules, max_per_second, play.score, max(0, now - started_at))
        return started_at

    def _check_segments(self, segments: Mapping[str, str]) -> None:
        database, board_id = self.batch.database, self.batch.board.id
        existing = KNOWN_SEGMENTS(database, [(board_id, name, value) for name, value in segments.items()])
        for name, value in set(segments.items()) - set(existing):
            values = self.new_values_by_segment[name] | {value}
            if count_segment_values(database, board_id, name) + len(values) > MAX_SEGMENT_VALUES:
                detail = f"has {MAX_SEGMENT_VALUES:,} values, beyond which a token cannot bring a new one."
                raise Invalid(f"segments.{name}", detail, code="too_many_segments")
            self.new_values_by_segment[name] = values


WRITE_HOOKS = [TokenHook]
