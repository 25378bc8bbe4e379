"""Maintaining the search terms of players and teams. A job indexes the log, so that writes do no extra work."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce

from rankings.engine.sql.bulk import execute_writes
from rankings.engine.sql.database import Database, Row
from rankings.engine.sync.throttling import iter_throttled
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.search import sql
from rankings.models import Board, BoardState, Import, SearchProgress
from rankings.models.imports import RUNNING_STATES
from rankings.rules import clock
from rankings.rules.names import build_search_terms
from rankings.rules.periods import MINUTE
from rankings.rules.scopes import PLAYERS, TEAMS, Scope

# The number of plays indexed per batch. A smaller backlog waits up to a minute, since searches scan unindexed plays.
BATCH_SIZE = 500


class TermChanges(NamedTuple):
    """The inserts and deletes that bring one entrant's terms up to date."""

    missing: set[str]
    outdated: list[int]  # SearchTerm primary keys


def find_unindexed_boards(now: int) -> QuerySet[Board]:
    """Finds the boards whose index lags their log, excluding those with a running import."""
    boards = Board.objects.alias(behind=F("counters__arrivals") - Coalesce("search_progress__arrivals", 0))
    is_overdue = Q(search_progress=None) | Q(search_progress__indexed_at__lte=now - MINUTE)
    importing = Import.objects.filter(state__in=RUNNING_STATES).values("board_id")
    return boards.filter(Q(behind__gte=BATCH_SIZE) | Q(behind__gt=0) & is_overdue).exclude(pk__in=importing)


def index_board(board_id: int) -> None:
    """Indexes the players and teams of the plays that were logged since the last run."""
    for after, last in iter_throttled(_iter_unindexed_ranges(board_id)):
        database = Database()
        players, teams = sql.find_entrants_in_range(database, board_id, after, last)
        # Most entrants are already indexed, and filtering them out needs no lock.
        players = set(_compute_term_changes(database, board_id, PLAYERS, players))
        teams = set(_compute_term_changes(database, board_id, TEAMS, teams))
        with open_board_transaction(board_id, players) as board_tx:
            index_players(board_tx.database, board_id, players)
            _index_entrants(board_tx.database, board_id, TEAMS, teams)
            SearchProgress(board_id=board_id, arrivals=last, indexed_at=clock.get_time()).save()


def reindex_players(database: Database, players: Collection[str]) -> None:
    """Updates the terms of renamed `players`, on every board where they are indexed."""
    for board_id, indexed in sql.find_indexed_players(database, players).items():
        index_players(database, board_id, indexed)


def index_players(database: Database, board_id: int, players: Collection[str]) -> None:
    """Indexes `players` on one board immediately. The caller must hold their player locks."""
    _index_entrants(database, board_id, PLAYERS, players)


def _index_entrants(database: Database, board_id: int, scope: Scope, entrants: Collection[str]) -> None:
    """Updates the stored terms of `entrants` to match their current names."""
    added: list[Row] = []
    removed: list[Row] = []
    for entrant, changes in _compute_term_changes(database, board_id, scope, entrants).items():
        added += [(board_id, scope.text, term, entrant) for term in changes.missing]
        removed += [(pk,) for pk in changes.outdated]
    execute_writes(database, [(sql.INSERT_TERMS, added), (sql.DELETE_TERMS, removed)])


def _iter_unindexed_ranges(board_id: int) -> Iterator[tuple[int, int]]:
    last_indexed = SearchProgress.objects.filter(pk=board_id).values_list("arrivals", flat=True).first() or 0
    last_sequence_number = BoardState.objects.filter(pk=board_id).values_list("arrivals", flat=True).first() or 0
    for after in range(last_indexed, last_sequence_number, BATCH_SIZE):
        yield after, min(after + BATCH_SIZE, last_sequence_number)


def _compute_term_changes(
    database: Database, board_id: int, scope: Scope, entrants: Collection[str]
) -> dict[str, TermChanges]:
    """Compares the stored terms of `entrants` with their names, and returns the differences."""
    names = (
        sql.find_team_names(database, board_id, entrants)
        if scope.of_teams
        else sql.find_player_names(database, entrants)
    )
    stored = sql.find_terms(database, board_id, scope.text, entrants)
    changes = {}
    for entrant, name in names.items():
        expected_terms, stored_terms = build_search_terms(name or entrant), stored.get(entrant, {})
        if expected_terms != stored_terms.keys():
            changes[entrant] = TermChanges(
                expected_terms - stored_terms.keys(),
                [pk for term, pk in stored_terms.items() if term not in expected_terms],
            )
    return changes
