"""Searching players and teams by id or by any word of their name, for the pages and the admin."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from players.models import Player
from players.search import build_prefix_filter, normalize_search_name
from rankings.engine.read.entries import Entry
from rankings.engine.read.ranks import list_friends
from rankings.engine.read.selection import Selection
from rankings.engine.sql.database import Database, read_with_index_order
from rankings.engine.sql.standings import read_ranking_state
from rankings.models import Board, Play, SearchTerm, Standing
from rankings.models.fields import pack_id
from rankings.rules.names import TERM_LENGTH, SearchQuery, normalize_name
from rankings.rules.scopes import PLAYERS, TEAMS, Scope

MAX_RESULTS = 20
# A ranking up to this size is scanned in full, and any substring matches. In a larger one, word prefixes match.
FULL_SCAN_LIMIT = 2_000
# How many matching terms are checked against the ranking: in the first pass, and in the second.
FEW_CANDIDATES, MAX_CANDIDATES = 200, 5_000
# If the index search is inconclusive, a ranking up to this size is scanned in full.
FALLBACK_SCAN_LIMIT = 20_000
# The maximum number of unindexed plays that one search reads.
MAX_UNINDEXED_PLAYS = 2_000
MAX_UNINDEXED_BOARDS = 100


class SearchResults(NamedTuple):
    entries: list[Entry]
    is_complete: bool


def search_ranking(selection: Selection, text: str) -> SearchResults:
    """Finds the ranked entrants in `selection` that best match `text`, and returns them in rank order."""
    board = selection.board
    with read_with_index_order(Database()) as database:
        state = read_ranking_state(database, board.id, selection.ranking.name)
        standings = Standing.objects.filter(ranking_id=state.id, sort_key__isnull=False)
        collector = _MatchCollector(text, standings, "entrant", MAX_RESULTS)
        if state.total > FULL_SCAN_LIMIT:
            collector.search_indexes([board.id], TEAMS if selection.ranking.scope.of_teams else PLAYERS)
        is_inconclusive = not collector.is_complete and not collector.exceeds_limit
        if state.total <= FULL_SCAN_LIMIT or (is_inconclusive and state.total <= FALLBACK_SCAN_LIMIT):
            collector.scan_all_rows()
    entrants = collector.list_closest()
    entries = list_friends(selection, entrants).entries if entrants else []
    return SearchResults(entries, collector.is_complete and not collector.exceeds_limit)


def search_players(text: str, limit: int) -> list[str]:
    """Returns the ids of the players who best match `text` on any board, including hidden players."""
    collector = _MatchCollector(text, Player.objects.all(), "id", limit)
    with read_with_index_order(Database()):
        collector.search_indexes(list(Board.objects.values_list("pk", flat=True)), PLAYERS)
        # A player may have a name but no plays, and therefore no terms.
        collector.search_name_prefix(limit)
    return collector.list_closest()


def search_board_players(board_id: int, text: str, limit: int) -> list[str]:
    """Returns the ids of the players who best match `text` and have an unvoided play on the board, ranked or not."""
    plays = Play.objects.filter(board_id=board_id)
    collector = _MatchCollector(
        text, Player.objects.filter(Exists(plays.filter(player=OuterRef("pk"), voided=False))), "id", limit
    )
    with read_with_index_order(Database()):
        collector.search_play_ids(plays)
        collector.search_names([board_id], PLAYERS)
    return collector.list_closest()


def find_unambiguous_result(matches: SearchResults, text: str) -> Entry | None:
    """Returns the only match, or else the only one whose id or name equals `text`."""
    if len(matches.entries) == 1 and matches.is_complete:
        return matches.entries[0]
    exact = [
        entry for entry in matches.entries if entry.player == text or normalize_name(entry.name) == normalize_name(text)
    ]
    return exact[0] if len(exact) == 1 else None


class _MatchCollector:
    """Collects the rows of `queryset` that match `text`. Each row has a `name`, and an entrant id in `id_field`."""

    def __init__(self, text: str, queryset: QuerySet[Any], id_field: str, limit: int) -> None:
        self.query, self.queryset, self.id_field, self.limit = SearchQuery(text), queryset, id_field, limit
        self.distances: dict[str, int] = {}
        self.is_complete = True

    @property
    def exceeds_limit(self) -> bool:
        return len(self.distances) > self.limit

    def list_closest(self) -> list[str]:
        return sorted(self.distances, key=self.distances.__getitem__)[: self.limit]

    def scan_all_rows(self) -> None:
        self._add_matches(self.queryset.values_list(self.id_field, "name"))
        self.is_complete = True

    def search_indexes(self, board_ids: Sequence[int], scope: Scope) -> None:
        by_id = self.queryset.filter(build_prefix_filter(self.id_field, self.query.text)).order_by(self.id_field)
        self._add_matches(by_id.values_list(self.id_field, "name")[: self.limit + 1])
        self.search_names(board_ids, scope)

    def search_play_ids(self, plays: QuerySet[Play]) -> None:
        """Searches the player ids in `plays` that start with the query, as typed or in lower case."""
        for prefix in {self.query.text, self.query.text.lower()}:
            self._scan_rows(
                plays.filter(build_prefix_filter("player__id", prefix)).order_by("player_id"),
                "player_id",
                FEW_CANDIDATES,
            )

    def search_names(self, board_ids: Sequence[int], scope: Scope) -> None:
        self._scan_unindexed_plays(board_ids, scope)
        terms = SearchTerm.objects.filter(board_id__in=board_ids, scope=scope.text)
        terms = terms.order_by("board_id", "scope", "term")
        self._search_terms(terms, self.query.whole)
        if not self.distances and len(self.query.pieces) > 1:
            # The words may be reordered or not adjacent. Search for the rarest, which has the fewest candidates.
            counts = {
                word: terms.filter(_build_term_filter(word))[:MAX_CANDIDATES].count() for word in self.query.pieces[:4]
            }
            self._search_terms(terms, min(counts, key=counts.__getitem__))

    def search_name_prefix(self, limit: int) -> None:
        """Searches the index on `Player.search_name`, which supports only name prefixes but never lags."""
        players = Player.objects.filter(build_prefix_filter("search_name", normalize_search_name(self.query.text)))
        self._scan_rows(players.order_by("search_name"), "pk", limit)

    def _search_terms(self, terms: QuerySet[SearchTerm], prefix: str) -> None:
        for size in (FEW_CANDIDATES, MAX_CANDIDATES):
            if self._scan_rows(terms.filter(_build_term_filter(prefix)), "entrant", size) < size or self.exceeds_limit:
                return
        self.is_complete = False

    def _scan_unindexed_plays(self, board_ids: Sequence[int], scope: Scope) -> None:
        boards = Board.objects.filter(pk__in=board_ids).annotate(last_indexed=Coalesce("search_progress__arrivals", 0))
        lagging_boards = boards.filter(counters__arrivals__gt=F("last_indexed")).order_by("-counters__written_at")
        newest, remaining_count = Q(pk__in=[]), MAX_UNINDEXED_PLAYS
        for board_id, last_indexed, last_sequence_number in lagging_boards.values_list(
            "pk", "last_indexed", "counters__arrivals"
        )[:MAX_UNINDEXED_BOARDS]:
            play_count = min(last_sequence_number - last_indexed, remaining_count)
            newest |= Q(
                pk__gt=pack_id(board_id, last_sequence_number - play_count),
                pk__lte=pack_id(board_id, last_sequence_number),
            )
            remaining_count -= play_count
        self._scan_rows(Play.objects.filter(newest), "team" if scope.of_teams else "player_id", MAX_UNINDEXED_PLAYS)
        if not remaining_count:
            self.is_complete = False
            if not scope.of_teams:
                self.search_name_prefix(MAX_UNINDEXED_PLAYS)

    def _scan_rows(self, rows: QuerySet[Any], column: str, limit: int) -> int:
        """Matches the entrants in `column` of the first `limit` of `rows`. Returns the number of rows read."""
        name = Subquery(self.queryset.filter(**{self.id_field: OuterRef(column)}).values("name"))
        candidates = list(rows.annotate(entrant_name=name).values_list(column, "entrant_name")[:limit])
        self._add_matches(candidate for candidate in dict.fromkeys(candidates) if candidate[1] is not None)
        return len(candidates)

    def _add_matches(self, candidates: Iterable[tuple[str, str]]) -> None:
        for entrant, name in candidates:
            if (distance := self.query.compute_distance(entrant, name)) is not None:
                self.distances[entrant] = distance


def _build_term_filter(prefix: str) -> Q:
    return build_prefix_filter("term", prefix[:TERM_LENGTH])
