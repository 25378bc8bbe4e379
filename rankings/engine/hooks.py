"""The extension points of the write path. A feature fills them in its `hooks.py`, and they run in registry order.

That module may define `WRITE_HOOKS`, `STRATEGIES`, `after_rename`, `after_board_rename` and `after_layout_change`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rankings.registry import collect_attributes, collect_items
from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay, check_duplicate_play
from rankings.rules.scores import Number

if TYPE_CHECKING:
    from rankings.engine.board_cache import BoardSnapshot
    from rankings.engine.sql.bulk import Lookups
    from rankings.engine.sql.database import Database
    from rankings.engine.write.board_transaction import BoardTransaction, RankingChanges
    from rankings.engine.write.entrants import Players

type AcceptedPlays = Sequence[tuple[int, ValidatedPlay]]  # each play with its index in its submission
type ScoreKey = tuple[str, str]  # a ranking's name and a player id


@dataclass(slots=True)
class WriteBatch:
    """The plays that are validated together, and the state that their hooks share."""

    database: Database
    board: BoardSnapshot  # the `latest` one
    plays: Sequence[ValidatedPlay]  # as submitted, including duplicates and invalid plays
    now: int
    held_ids: set[str] = field(default_factory=set)  # plays to log as voided, and to report as `held`


class WriteHook:
    """A feature's steps in recording plays. Each `WriteBatch` gets a new instance. The methods are in call order.

    All steps but `prefetch` run under the board's lock, except when an import checks a file without writing.
    """

    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        """Returns whether a board with `rules` runs this hook. It is called once for each board revision."""
        raise NotImplementedError

    @classmethod
    def prefetch(cls, board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> Lookups:
        """Returns the lookups that the hook will make for `plays`, to be sent along with the lock."""
        return {}

    def __init__(self, batch: WriteBatch) -> None:
        self.batch = batch

    def validate(self, play: ValidatedPlay) -> None:
        """Checks a new play before the engine does, and may set its time. Raises a Problem to reject it."""

    def after_validate(self, play: ValidatedPlay) -> None:
        """Receives a new play that is valid and has its time. May hold it, or raise a Problem to reject it."""

    def after_duplicate(self, play: ValidatedPlay, original: ValidatedPlay) -> None:
        """Receives a play that repeats `original`."""

    def after_reject(self, play: ValidatedPlay) -> None:
        """Receives a play that raised a Problem. May raise PlayerMergedError to restart the write instead."""

    def after_append(self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
        """Receives the appended `plays`, including held and secondary ones, after their standings are updated."""


class PlayStrategy:
    """What a board logs, and how that becomes standings. This default logs single plays and aggregates them."""

    # If False, a standing does not follow from its player's plays alone, and the last five methods maintain it.
    aggregates_plays = True
    # If False, a player's export omits the plays, and the strategy's feature exports the log in its own form.
    exports_plays = True

    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        """Returns whether this strategy fits `rules`. It is called once for each layout and board revision."""
        return True

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def expand_plays(self, plays: Sequence[ValidatedPlay]) -> Sequence[ValidatedPlay]:
        """Returns the plays to log for the submitted `plays`: each one, followed by its secondary plays."""
        return plays

    def expand_accepted(self, accepted: AcceptedPlays) -> AcceptedPlays:
        """Like `expand_plays`, and gives each secondary play the index of its primary play."""
        return accepted

    def count_plays(self, plays: Sequence[ValidatedPlay]) -> int:
        """Returns the length of `expand_plays(plays)`."""
        return len(plays)

    def validate_play(self, play: ValidatedPlay) -> None:
        """Checks a new play under the board's lock. Raises a Problem to reject it."""

    def check_duplicate(self, play: ValidatedPlay, original: ValidatedPlay) -> None:
        """Raises Conflict if `play` differs from `original`, which has the same id."""
        check_duplicate_play(play, original)

    def has_pending_jobs(self, board_id: int, ranking_name: str | None = None) -> bool:
        """Returns whether a job has yet to update the standings of `ranking_name`, or of any ranking if None."""
        return False

    def finish_pending_jobs(self, board_id: int) -> None:
        """Blocks until `has_pending_jobs` is False. The caller holds no lock."""

    def get_prefetch_lookups(self, board_id: int, ranking_names: Collection[str]) -> Lookups:
        """Returns the lookups that `update_standings` will make for these rankings."""
        raise NotImplementedError

    def update_standings(
        self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players
    ) -> set[str]:
        """Applies appended `plays` to every layout with this strategy. Returns the ids of those left to a job."""
        raise NotImplementedError

    def refresh_standing(
        self, board_tx: BoardTransaction, changes: RankingChanges, player: str, players: Players
    ) -> None:
        """Updates the name and the hidden flag of `player`'s fetched standing, in place of recomputing it."""
        raise NotImplementedError

    def read_previous_scores(self, board_tx: BoardTransaction, logged: ValidatedPlay) -> dict[ScoreKey, Number | None]:
        """Returns the scores from before `logged`, for the reply to a duplicate."""
        raise NotImplementedError

    def request_rebuild(self, board_tx: BoardTransaction, layouts: list[BoardSnapshot], cursor: str) -> str | None:
        """Queues jobs for the next part of a rebuild of `layouts`. Returns the next cursor, or None at the end."""
        raise NotImplementedError


def select_write_hooks(rules: Rules) -> tuple[type[WriteHook], ...]:
    return tuple(hook for hook in collect_items("hooks", "WRITE_HOOKS") if hook.is_enabled(rules))


def select_strategy(rules: Rules) -> PlayStrategy:
    """Returns the first registered strategy that is enabled for `rules`, or the default."""
    strategies: list[type[PlayStrategy]] = [*collect_items("hooks", "STRATEGIES"), PlayStrategy]
    return next(strategy for strategy in strategies if strategy.is_enabled(rules))(rules)


def run_after_rename(database: Database, names: Mapping[str, str]) -> None:
    """Runs once the players' rows have the new `names`, under the players' locks."""
    for hook in collect_attributes("hooks", "after_rename"):
        hook(database, names)


def run_after_board_rename(board_tx: BoardTransaction, players: Collection[str]) -> None:
    """Runs after `run_after_rename` on each board where `players` have standings, under that board's lock."""
    for hook in collect_attributes("hooks", "after_board_rename"):
        hook(board_tx, players)


def run_after_layout_change(board_tx: BoardTransaction) -> None:
    """Runs in the transaction in which a rebuild replaces all of a board's rankings, or its calendar."""
    for hook in collect_attributes("hooks", "after_layout_change"):
        hook(board_tx)
