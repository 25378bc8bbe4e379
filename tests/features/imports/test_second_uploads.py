"""Files that repeat, overlap or correct earlier ones."""

import pytest
import time_machine
from django.utils import timezone

from rankings.engine.verify import find_differences
from rankings.engine.write.recompute import recompute_standings
from rankings.features.imports.summary import iter_notes
from rankings.models import Play
from rankings.models.imports import Hold
from rankings.rules.problems import Problem
from tests.features.imports.test_importing import get_count_summary, undo_import

pytestmark = pytest.mark.usefixtures("small_batches")


def build_dated_csv(*rows):
    return "player,score,played_at\n" + "".join(f"{player},{score},2020-05-{day:02}\n" for player, score, day in rows)


def get_notes(outcome):
    return " ".join(iter_notes(outcome.checked))


def get_totals(board, **query):
    return {player: score for _, player, score in board.list_rows(**query)}


@pytest.mark.parametrize("added", [[("a", 20, 1), ("b", 900, 1), ("c", 5, 2)], [("c", 5, 2)], [("a", 20, 1)]])
def test_a_replacement_covers_every_upload_that_it_continues(api, load, added):
    board = api.create_board()
    load(board, build_dated_csv(("a", 20, 1), ("b", 900, 1)))
    load(board, build_dated_csv(*added), earlier="add")
    load(board, build_dated_csv(("a", 20, 1), ("b", 9, 1), ("c", 5, 2)), earlier="replace")
    assert get_totals(board) == {"a": 20, "b": 9, "c": 5}


@pytest.mark.parametrize("replaces", [False, True])
def test_an_undo_or_replacement_recomputes_each_player_once(api, load, monkeypatch, replaces):
    board, recomputed = api.create_board(), []
    record = load(board, build_dated_csv(*[(player, day, day) for day in (1, 2) for player in "abcd"])).record

    def record_recompute(board_tx, players):
        recomputed.extend(players)
        recompute_standings(board_tx, players)

    monkeypatch.setattr("rankings.features.moderation.service.recompute_standings", record_recompute)
    if replaces:
        load(board, build_dated_csv(("e", 5, 3)), earlier="replace")
    else:
        undo_import(record)
    assert sorted(recomputed) == list("abcd")
    assert get_totals(board) == ({"e": 5} if replaces else {})


def test_another_days_file_stays_unless_all_are_replaced(api, load):
    board = api.create_board()
    monday = load(board, "player,score\na,1\n").record
    load(board, "player,score\na,900\n", earlier="add")
    assert f"leaves alone import {monday.pk}" in get_notes(load(board, "player,score\na,9\n", earlier="replace"))
    assert get_totals(board) == {"a": 10}
    load(board, "player,score\na,9\n", earlier="replace_all")
    assert get_totals(board) == {"a": 9}


def test_undoing_a_middle_version_brings_back_nothing_that_the_last_lacks(api, load):
    board = api.create_board()
    _, second, third, fourth = (
        load(board, build_dated_csv(("a", n, 1)), earlier="replace").record for n in (1, 2, 4, 8)
    )
    for record, left in ((third, 8), (second, 8), (fourth, 1)):
        undo_import(record)
        assert get_totals(board) == {"a": left}


def test_a_row_that_keeps_its_id_is_corrected_and_put_back(api, load):
    board, header = api.create_board(periods=["all", "year"], teams=True), "id,player,score,played_at,team\n"
    first = load(board, header + "x,anna,400,2020-01-01,red\n").record
    fixed = header + "x,ana,4,2019-01-01,blue\n"
    with pytest.raises(Problem, match="say --replace"):
        load(board, fixed)
    second = load(board, fixed, earlier="replace")
    assert get_count_summary(second) == "0 added, 1 corrected"
    assert (get_totals(board, period="2019"), get_totals(board, of="teams")) == ({"ana": 4}, {"blue": 4})
    undo_import(second.record)
    assert (get_totals(board, period="2020"), get_totals(board, period="2019")) == ({"anna": 400}, {})
    undo_import(first)
    load(board, fixed, "another name.csv")
    assert get_totals(board) == {"ana": 4}


def test_a_late_play_counts_before_a_row_that_was_corrected_to_a_later_time(api, load):
    board, header = api.create_board(operator="last", periods=["all"]), "id,player,score,played_at\n"
    load(board, header + "x,a,1,2020-01-01\ny,a,2,2020-01-02\n")
    load(board, header + "x,a,1,2020-01-09\ny,a,2,2020-01-02\n", earlier="replace")
    board.record_play("a", 3, "2020-01-05T00:00:00Z")
    assert get_totals(board) == {"a": 1} and not list(find_differences(board.snapshot))


@pytest.mark.parametrize("when", ["", "2020-01-01"])
def test_a_replacement_corrects_a_name_but_not_a_moderators(api, load, when):
    board, header = api.create_board(), "player,name,score,played_at\n"
    load(board, f"{header}a,Anan,2,{when}\nb,Rude,1,{when}\n")
    api("PATCH", "/players/b", {"name": "Polite"}).expect_status(200)
    load(board, f"{header}a,Anna,2,{when}\nb,Ruder,1,{when}\n", earlier="replace")
    assert [board.get_entry(player)["name"] for player in "ab"] == ["Anna", "Polite"]


def test_an_undone_correction_does_not_bring_back_an_erased_player(api, load):
    board = api.create_board()
    load(board, "id,player,score\nx,anna,4\n")
    second = load(board, "id,player,score\nx,ana,4\n", earlier="replace").record
    api("DELETE", "/players/anna").expect_status(204)
    assert "anna" not in str(list(Hold.objects.values()))
    undo_import(second)
    assert get_totals(board) == {}


def test_a_file_neither_corrects_nor_undoes_a_play_sent_by_api(api, load):
    board = api.create_board()
    board.record_play("a", 5, id="x")
    record = load(board, "id,player,score\nx,a,5\ny,b,1\n").record
    with pytest.raises(Problem, match="'x' is taken"):
        load(board, "id,player,score\nx,a,6\n", earlier="replace")
    load(board, "id,player,score\ny,b,1\n", earlier="replace")
    undo_import(record)
    assert get_totals(board) == {"a": 5, "b": 1}


@pytest.mark.parametrize("when", ["", "2020-01-01"])
@pytest.mark.parametrize("undo_first", [False, True])
def test_moderation_outlasts_a_file_that_corrects_those_very_rows(api, load, when, undo_first):
    def build_csv(score):
        return "player,score,played_at\n" + "".join(f"{p},{score},{when}\n" for p in ("cheat", "fixed", "gone", "a"))

    board = api.create_board()
    first = load(board, build_csv(900)).record
    board("POST", "/voids", {"player": "cheat", "period": "all", "reason": "x"}).expect_status(200)
    board("PATCH", f"/plays/{Play.objects.get(player='fixed').play_id}", {"score": 7, "reason": "x"}).expect_status(200)
    api("DELETE", "/players/gone").expect_status(204)
    if undo_first:
        undo_import(first)
    for score in (90, 9, 9):
        assert "3 kept out" in get_count_summary(load(board, build_csv(score), earlier="replace"))
        assert get_totals(board) == {"a": score, "fixed": 7}


def test_a_play_that_a_moderator_restored_outlasts_files(api, load):
    board, content = api.create_board(), "id,player,score\nx,a,5\n"
    undo_import(load(board, content).record)
    board("PATCH", "/plays/x", {"voided": False, "reason": "x"}).expect_status(200)
    undo_import(load(board, content).record)
    assert get_totals(board) == {"a": 5}


def test_deleting_a_duplicate_that_a_moderator_voided_keeps_the_other(api, load):
    board = api.create_board()
    load(board, build_dated_csv(("a", 5, 1), ("a", 5, 1)))
    board("PATCH", f"/plays/{Play.objects.earliest('pk').play_id}", {"voided": True, "reason": "x"}).expect_status(200)
    for rows, total in ((1, 5), (1, 5), (3, 10)):
        load(board, build_dated_csv(*[("a", 5, 1)] * rows), earlier="replace")
        assert get_totals(board) == {"a": total}


def test_corrected_rows_with_no_time_stay_in_their_period(api, load):
    board, content = api.create_board(periods=["all", "year"]), "player,score\na,1\nb,9\nc,5\n"
    with time_machine.travel("2020-06-01"):
        load(board, "player,score\na,1\nb,900\n")
    outcome = load(board, content, earlier="replace")
    assert get_count_summary(outcome) == "2 added, 1 voided, 1 already there"
    assert f"count in: all, 2020, {timezone.now().year}." in get_notes(outcome)
    assert get_totals(board, period="2020") == {"a": 1, "b": 9}
    assert get_count_summary(load(board, content, "a copy.csv")) == "0 added, 3 already there"


def test_played_at_dates_only_the_rows_that_have_no_time(api, load):
    board = api.create_board(periods=["all", "year"])
    load(board, "player,score,played_at\na,1,\nb,2,2021-01-01\n", played_at="31 Dec 2019")
    assert (get_totals(board, period="2019"), get_totals(board, period="2021")) == ({"a": 1}, {"b": 2})


def test_a_player_erased_while_an_import_runs_stays_out(api, load):
    board = api.create_board()
    board.record_play("gone", 1)

    def erase_player(step, done, total):
        if (step, done) == ("adding", 2):
            api("DELETE", "/players/gone").expect_status(204)

    load(board, "player,score\na,1\nb,1\ngone,1\n", progress=erase_player)
    assert get_totals(board) == {"a": 1, "b": 1}


def test_rows_that_share_an_id_must_agree_in_every_cell(api, load):
    board, content = (
        api.create_board(),
        "Player,Event,Score,ID\na,Spring,10,501\n" + "b,Spring,1,502\n" * 3 + "a,Summer,10,501",
    )
    with pytest.raises(Problem, match=r"Row 6, column ID: '501' is also the id of row 2.*--column id="):
        load(board, content)
    load(board, content, columns={"id": ""})
    assert get_totals(board) == {"a": 20, "b": 3}


@pytest.mark.parametrize("other", ["Zoe\u0308 A", "Zoë\u00a0A", "Zoë  A", "Zo\u200bë A"])
def test_players_who_look_the_same_are_rejected(api, load, other):
    with pytest.raises(Problem, match=r"Row 6: the players 'Zoë A' .* and 'Zo.* look the same"):
        load(api.create_board(), f"player,score\nZoë A,1\na,1\nb,1\nc,1\n{other},1\n")


def test_a_confusable_id_of_one_on_the_board_is_rejected_and_letter_case_is_named(api, load):
    board = api.create_board()
    board.record_plays([("Zoe\u0308", 1), ("ana", 1)])
    with pytest.raises(Problem, match="look the same"):
        load(board, "player,score\nZoë,1\n")
    assert "'Ana' and 'ana'; 'BO' and 'bo'." in get_notes(load(board, "player,score\nAna,1\nbo,1\nc,1\nBO,1\n"))
