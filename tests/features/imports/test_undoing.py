"""The cost, progress and resumption of an undo or a replacement."""

import pytest

from rankings.audit import Moderator
from rankings.engine.verify import find_differences
from rankings.engine.write import recompute
from rankings.features.imports.undoing import keep_import, request_undo, run_undo
from rankings.models import Import
from tests.features.imports.test_importing import undo_import
from tests.features.imports.test_second_uploads import get_totals

pytestmark = pytest.mark.usefixtures("small_batches")

PAIRS = ["ab", "bc", "ca"] * 3


@pytest.fixture
def board(api, load):
    board = api.create_board(place_points=[3, 1], teams=True)
    load(board, "match,player,place,team\nkept,a,1,red\nkept,z,2,blue\n", "kept.csv")
    rows = (f"{index},{first},1,red\n{index},{second},2,blue\n" for index, (first, second) in enumerate(PAIRS))
    load(board, "match,player,place,team\n" + "".join(rows))
    return board


@pytest.fixture
def recomputed_players(board, monkeypatch):
    """Lists each player whose log is aggregated after `board` has been filled."""
    players, aggregate_players = [], recompute._aggregate_players
    monkeypatch.setattr(
        recompute, "_aggregate_players", lambda *args: players.extend(args[2]) or aggregate_players(*args)
    )
    return players


def test_each_player_is_recomputed_once(board, recomputed_players):
    undo_import(Import.objects.latest("pk"))
    assert sorted(recomputed_players) == ["a", "b", "c"]
    assert (get_totals(board), get_totals(board, of="teams")) == ({"a": 3, "z": 1}, {"red": 3, "blue": 1})


def test_progress_rises_throughout(board):
    record, percentages = Import.objects.latest("pk"), []
    request_undo(record, Moderator("tester"), by_worker=False)
    run_undo(record.pk, lambda *_: percentages.append(Import.objects.get(pk=record.pk).percent))
    assert percentages == sorted(set(percentages)) and percentages[0] < 10 and percentages[-1] == 100


@pytest.mark.parametrize("failing_step", ["undoing", "recounting"])
def test_an_interrupted_undo_resumes_beside_a_live_match(board, failing_step):
    def interrupt_import(step, done, total):
        if step == failing_step:
            raise KeyboardInterrupt

    record = Import.objects.latest("pk")
    request_undo(record, Moderator("tester"), by_worker=False)
    with pytest.raises(KeyboardInterrupt):
        run_undo(record.pk, interrupt_import)
    sides = [{"players": ["c"], "place": 1}, {"players": ["a"], "place": 2}]
    board("POST", "/matches", {"id": "live", "sides": sides}).expect_status(201)
    run_undo(record.pk)
    assert get_totals(board) == {"a": 4, "c": 3, "z": 1}
    assert not list(find_differences(board.snapshot))


def test_the_recomputation_of_ratings_reports_progress(api, load, monkeypatch):
    board, header = api.create_board(operator="rating", periods=["all"]), "winner,loser,played_at\n"
    monkeypatch.setattr("rankings.features.matches.rating.MAX_INLINE_RESULTS", 0)
    for name in ("MIN_BATCH_SIZE", "MAX_BATCH_SIZE"):
        monkeypatch.setattr(f"rankings.features.matches.recomputation.{name}", 2)
    record = load(board, header + "a,b,2020-01-01\n", "earlier.csv").record
    load(board, header + "".join(f"b,a,2020-02-0{day}\n" for day in range(1, 6)), "later.csv")
    reports = []
    request_undo(record, Moderator("tester"), by_worker=False)
    run_undo(record.pk, lambda step, done, total: reports.append((step, done)))
    rated_counts = [done for step, done in reports if step == "recomputing ratings"]
    assert len(set(rated_counts)) >= 3 and rated_counts == sorted(rated_counts) and rated_counts[-1] >= 5


REPLACEMENT = "match,player,place,team\nnew,y,1,red\nnew,z,2,blue\n"
REPLACED_TOTALS = {"a": 3, "y": 3, "z": 2}


def test_a_replacement_recomputes_each_player_once(board, load, recomputed_players):
    assert load(board, REPLACEMENT, earlier="replace").record.voided == len(PAIRS)
    assert sorted(recomputed_players) == ["a", "b", "c"]
    assert (get_totals(board), get_totals(board, of="teams")) == (REPLACED_TOTALS, {"red": 6, "blue": 2})


@pytest.mark.parametrize("resolution", ["rerun", "replace", "keep", "undo"])
@pytest.mark.parametrize("failing_step", ["voiding", "recounting"])
def test_an_interrupted_replacement_leaves_no_stale_standing(board, load, failing_step, resolution):
    def interrupt(step, done, total):
        if step == failing_step:
            raise KeyboardInterrupt

    original_totals = get_totals(board)
    with pytest.raises(KeyboardInterrupt):
        load(board, REPLACEMENT, earlier="replace", progress=interrupt)
    record = Import.objects.latest("pk")
    match resolution:
        case "rerun":
            load(board, REPLACEMENT)
            assert get_totals(board) == REPLACED_TOTALS
        case "replace":
            load(board, REPLACEMENT.replace("new,", "newer,"), earlier="replace")
        case "keep":
            keep_import(record, Moderator("tester"))
        case "undo":
            undo_import(record)
            assert get_totals(board) == original_totals
    assert not Import.objects.interrupted().exists()
    assert not list(find_differences(board.snapshot))
