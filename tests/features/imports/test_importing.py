import pytest
import time_machine
from django.utils import timezone

from rankings.audit import Moderator
from rankings.features.imports.jobs import HEARTBEAT_TIMEOUT
from rankings.features.imports.options import AmbiguousInputError
from rankings.features.imports.summary import format_counts
from rankings.features.imports.undoing import keep_import, request_undo, run_undo
from rankings.models import AwardList, Import, Moderation, PeriodEndTask, Play
from rankings.rules.problems import Conflict, Problem
from rankings.rules.scores import MAX_UNITS

pytestmark = pytest.mark.usefixtures("small_batches")

SEVEN = "player,score\n" + "a,1\n" * 7
DATED = "player,score,played_at\n" + "a,1,2020-01-01\n" * 7


def undo_import(record):
    request_undo(record, Moderator("tester", "wrong file"), by_worker=False)
    run_undo(record.pk)


def get_count_summary(outcome):
    return format_counts(outcome.checked)


def interrupt_import(step, done, total):
    if step == "adding":
        raise KeyboardInterrupt


def test_equal_rows_each_count_and_a_second_run_adds_nothing(api, load):
    board = api.create_board()
    assert load(board, SEVEN).record.added == 7
    again = load(board, SEVEN)
    assert (again.record, get_count_summary(again), board.list_rows()) == (
        None,
        "0 added, 7 already there",
        [(1, "a", 7)],
    )


def test_row_order_is_sequence_order(api, load):
    board = api.create_board()
    load(board, "player,score,played_at\n" + "".join(f"{player},1,2020-01-01\n" for player in "ecadb"))
    assert [player for _, player, _ in board.list_rows()] == list("ecadb")


def test_a_dry_run_counts_and_changes_nothing(api, load):
    board = api.create_board()
    assert get_count_summary(load(board, SEVEN, dry_run=True)) == "7 added"
    assert not Play.objects.exists() and not Import.objects.exists()


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("live,z,2,", "Row 6, column id: 'live' is taken by a play with another score"),
        ("1,z,1,", "Row 6, column id: '1' is also the id of row 2, which differs"),
        ("9,z,101,", "Row 6, column score: 101 is above"),
        ("9,z,1,9000-01-01", "Row 6, column played_at: is more than 5 minutes ahead"),
    ],
)
def test_an_error_in_the_last_row_changes_nothing(api, load, last, message):
    board = api.create_board(max_score=100)
    board.record_play("z", 1, id="live")
    with pytest.raises(Problem, match=message):
        load(board, "id,player,score,played_at\n1,a,1,\n2,b,1,\n3,c,1,\n4,d,1,\n" + last)
    assert Play.objects.count() == 1 and not Import.objects.exists()


def test_a_row_repeated_with_its_id_counts_once(api, load):
    board = api.create_board()
    assert get_count_summary(load(board, "id,player,score\n" + "1,a,1\n2,a,1\n" * 3)) == "2 added, 4 already there"
    assert board.list_rows() == [(1, "a", 2)]


def test_totals_are_checked_with_the_boards_own(api, load):
    board, half = api.create_board(teams=True), MAX_UNITS // 2
    board.record_play("a", half, team="red")
    with pytest.raises(Problem, match="Row 6, column score: would take the total of 'red'"):
        load(board, f"player,score,team\nb,{half},red\nc,1,\nd,1,\ne,1,red\nf,1,red\n")
    assert Play.objects.count() == 1
    load(board, f"player,score\na,{half}\na,-{half}\nb,{half}\na,{half}\n")
    assert board.list_rows() == [(1, "a", 2 * half), (2, "b", half)]


def test_too_many_segment_values_change_nothing(api, load, monkeypatch):
    monkeypatch.setattr("rankings.engine.write.new_rankings.MAX_SEGMENT_VALUES", 3)
    with pytest.raises(Problem, match="Row 5, column Land: would have more than 3"):
        load(api.create_board(segments=["land"]), "player,score,Land\na,1,w\na,1,x\na,1,y\na,1,z\n")
    assert not Play.objects.exists()


def test_a_changed_file_needs_an_option_and_then_replaces_only_its_last_import_of_that_name(api, load):
    board, header = api.create_board(), "player,score,played_at\n"
    load(board, header + "old,9,2020-01-01\n")
    first = header + "a,1,2020-01-02\nb,2,2020-01-02\nc,3,2020-01-02\n"
    with pytest.raises(AmbiguousInputError, match=r"--replace.*--add"):
        load(board, first)
    load(board, first, earlier="add")
    second = header + "a,1,2020-01-02\nb,5,2020-01-02\n"
    assert (
        get_count_summary(load(board, second, earlier="replace", dry_run=True)) == "1 added, 2 voided, 1 already there"
    )
    for _ in range(2):
        load(board, second, earlier="replace")
        assert board.list_rows() == [(1, "old", 9), (2, "b", 5), (3, "a", 1)]
    third = load(board, header + "c,3,2020-01-02\n", earlier="replace").record
    assert board.list_rows() == [(1, "old", 9), (2, "c", 3)]
    assert Moderation.objects.filter(action="replace import").count() == 2
    undo_import(third)
    assert board.list_rows() == [(1, "old", 9), (2, "b", 5), (3, "a", 1)]


def test_files_with_ids_need_no_option(api, load):
    board = api.create_board()
    load(board, "id,player,score\n1,a,1\n")
    load(board, "id,player,score\n2,a,1\n")
    assert board.list_rows() == [(1, "a", 2)]


def test_an_undone_file_is_restored_except_for_what_a_moderator_voided(api, load):
    board, content = api.create_board(), "id,player,score\n1,a,1\n2,a,2\n3,a,4\n4,cheat,99\n"
    board.record_play("live", 1)
    record = load(board, content).record
    board("PATCH", "/plays/4", {"voided": True, "reason": "cheated"}).expect_status(200)
    undo_import(record)
    assert board.list_rows() == [(1, "live", 1)]
    assert Moderation.objects.get(action="undo import").reason == "wrong file"
    with pytest.raises(Conflict):
        undo_import(record)
    again = load(board, content).record
    assert board.list_rows() == [(1, "a", 7), (2, "live", 1)]
    undo_import(again)
    assert board.list_rows() == [(1, "live", 1)]


def test_running_it_again_finishes_an_interrupted_import(api, load):
    board = api.create_board()
    with pytest.raises(KeyboardInterrupt):
        load(board, SEVEN, progress=interrupt_import)
    assert (Import.objects.interrupted().get().added, board.list_rows()) == (2, [(1, "a", 2)])
    load(board, SEVEN)
    assert (Import.objects.get().state, Import.objects.get().added, board.list_rows()) == ("done", 7, [(1, "a", 7)])


def test_a_killed_import_is_shown_and_blocks_awards_until_it_is_undone_or_kept(api, load, work):
    board = api.create_board(periods=["year"], tiers=[{"name": "gold", "top": 1}])
    with pytest.raises(KeyboardInterrupt):
        load(board, DATED, progress=interrupt_import)
    PeriodEndTask.objects.update(live=True)  # as if its year had been played as it ran
    Import.objects.update(state="adding")  # as a kill leaves it
    with time_machine.travel(timezone.now() + 2 * HEARTBEAT_TIMEOUT):
        work()
    assert not AwardList.objects.exists()
    keep_import(Import.objects.interrupted().get(), Moderator("tester"))
    with time_machine.travel(timezone.now() + 3 * HEARTBEAT_TIMEOUT):
        work()
    assert AwardList.objects.get().total == 1


def test_an_undo_stops_a_running_import(api, load):
    def undo_during_import(step, done, total):
        if step == "adding":
            undo_import(Import.objects.get())

    board = api.create_board()
    with pytest.raises(Conflict, match="undone while it ran"):
        load(board, SEVEN, progress=undo_during_import)
    assert (Import.objects.get().state, board.list_rows()) == ("undone", [])


def test_a_change_of_rules_part_way_is_followed(api, load):
    board = api.create_board()
    load(
        board,
        SEVEN,
        progress=lambda step, *_: step == "adding" and board("PATCH", "", {"decimals": 2}).expect_status(200),
    )
    assert (Import.objects.get().state, board.list_rows()) == ("done", [(1, "a", 7)])


def test_a_conflict_that_arises_part_way_is_recorded_without_its_id(api, load):
    board = api.create_board()
    content = "id,player,score\n1,a,1\n2,a,1\nana-3,a,1\n"
    with pytest.raises(Problem, match=r"Row 4, column id.*stopped part-way"):
        load(board, content, progress=lambda step, *_: step == "adding" and board.record_play("b", 1, id="ana-3"))
    error = Import.objects.interrupted().get().error
    assert "Row 4" in error and "ana" not in error


def test_an_erased_player_stays_erased_and_unnamed(api, load):
    board, content = api.create_board(), "player,score\nana,1\nbo,2\n"
    load(board, content, "scores_of_Ana.csv")
    api("DELETE", "/players/ana").expect_status(204)
    assert load(board, content, "scores_of_Ana.csv").record is None
    assert board.list_rows() == [(1, "bo", 2)]
    assert Import.objects.get().file_name == "scores_of_….csv"
