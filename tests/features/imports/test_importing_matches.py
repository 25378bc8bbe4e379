"""Files of matches on a board: first and second uploads, moderation, and exports."""

import io
from urllib.parse import quote

import pytest

from rankings.engine.read.selection import select_ranking
from rankings.engine.verify import find_differences
from rankings.engine.write.batch_sizing import BatchSizer
from rankings.features.exports.service import export_plays, export_ranking
from rankings.features.imports import uploads
from rankings.features.imports.batching import get_logged_batch_size
from rankings.features.imports.options import ImportOptions
from rankings.models import Play, RatingRecomputation
from rankings.models.imports import Hold
from rankings.rules.problems import Problem
from tests.features.imports.test_importing import get_count_summary, interrupt_import, undo_import
from tests.features.imports.test_second_uploads import get_totals

pytestmark = pytest.mark.usefixtures("small_batches")

LADDER = {"operator": "rating", "decimals": 2, "periods": ["all", "year"]}
LEAGUE = {"place_points": [3], "draw_points": 1, "periods": ["all", "year"], "tiebreaks": [{"name": "difference"}]}
SEASON = ["ana bo 2 0", "bo cy 1 1", "cy ana 3 1", "dee ana 0 4", "bo dee 2 1"]

on_both_boards = pytest.mark.parametrize("rules", [LADDER, LEAGUE], ids=["ladder", "league"])
with_and_without_ids = pytest.mark.parametrize("columns", ["id played_at", "played_at", ""])
on_some_boards_with_and_without_ids = pytest.mark.parametrize(
    ("rules", "columns"), [(LADDER, "id played_at"), (LADDER, "played_at"), (LEAGUE, "id"), (LEAGUE, "")]
)


def build_csv(results, columns="id played_at"):
    """Writes a row for each of `results`, except None. Its index determines its id and its day."""
    lines = [["player1", "player2", "points1", "points2", *columns.split()]]
    for day, result in enumerate(results, 1):
        if result:
            more = {"id": f"{result.split()[0]}-{day}", "played_at": f"2020-05-{day:02}"}
            lines.append([*result.split(), *(more[column] for column in columns.split())])
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.fixture
def assert_standings(api, load):
    """`assert_standings(board, rules, results)` compares a board with a new one that has had only these results."""

    def check(board, rules, results, without=()):
        fresh = api.create_board(**rules)
        load(fresh, build_csv(results))
        assert get_totals(board) == {
            player: score for player, score in get_totals(fresh).items() if player not in without
        }
        assert not list(find_differences(board.snapshot))

    return check


def get_first_match_id(board):
    return board.get("/matches")["matches"][-1]["id"]


def test_a_season_gives_its_table_and_its_records(api, load):
    board = api.create_board(**LEAGUE)
    outcome = load(board, build_csv(SEASON))
    assert (get_count_summary(outcome), outcome.record.added) == ("5 added", 5)
    assert board.list_rows() == [(1, "ana", 6), (2, "cy", 4), (3, "bo", 4), (4, "dee", 0)]
    lines = b"".join(export_ranking(select_ranking(board.snapshot, "all"))).decode("utf-8-sig").splitlines()
    assert lines[0].endswith("difference,played,won,drawn,lost") and lines[3].endswith(",-1,3,1,1,1")


def test_a_file_in_any_order_needs_no_recomputation(api, load, monkeypatch):
    board, (header, *rows) = (
        api.create_board(**LADDER),
        build_csv(["ana bo 1 0", "bo ana 1 0"]).splitlines(keepends=True),
    )
    monkeypatch.setattr("rankings.features.matches.rating.MAX_INLINE_RESULTS", 0)
    waiting = []
    load(
        board, header + "".join(reversed(rows)), progress=lambda *_: waiting.append(RatingRecomputation.objects.count())
    )
    assert not any(waiting)
    assert {player: str(score) for player, score in get_totals(board).items()} == {"bo": "1501.47", "ana": "1498.53"}


def test_a_long_recomputation_is_finished_when_an_import_or_an_undo_returns(api, load, assert_standings, monkeypatch):
    board = api.create_board(**LADDER)
    monkeypatch.setattr("rankings.features.matches.rating.MAX_INLINE_RESULTS", 0)
    load(board, build_csv([None, None, *SEASON[2:]]), "later.csv")
    earlier = load(board, build_csv(SEASON[:2]), "earlier.csv").record
    assert_standings(board, LADDER, SEASON)
    undo_import(earlier)
    assert_standings(board, LADDER, SEASON[2:])


@with_and_without_ids
def test_an_interrupted_import_is_finished_and_a_repeat_adds_nothing(api, load, assert_standings, columns):
    board = api.create_board(**LADDER)
    with pytest.raises(KeyboardInterrupt):
        load(board, build_csv(SEASON, columns), progress=interrupt_import)
    assert get_count_summary(load(board, build_csv(SEASON, columns))) == "4 added, 1 already there"
    assert load(board, build_csv(SEASON, columns)).record is None
    assert_standings(board, LADDER, SEASON)


def test_a_batch_of_an_undo_has_as_many_plays_as_any_other(api, load, monkeypatch):
    board, race = api.create_board(**LEAGUE), "match,player,place\nx,a,1\nx,b,2\nx,c,3\nx,d,4\n"
    load(board, race)
    load(board, race.replace("a,1", "e,1"), earlier="replace")
    monkeypatch.setattr("rankings.engine.write.batch_sizing.IDLE_BATCH_SIZE", 100)
    assert get_logged_batch_size(board.snapshot.id, BatchSizer()) == 25


def test_a_match_is_the_same_in_either_shape_and_under_new_points(api, load):
    board = api.create_board(**LEAGUE)
    load(board, build_csv(SEASON[:1], "played_at"))
    board("PATCH", "", {"place_points": [2]}).expect_status(200)
    by_player = "player,points,played_at\nbo,0,2020-05-01\nana,2,2020-05-01\n"
    assert get_count_summary(load(board, by_player, "other.csv", columns={"match": ""})) == "0 added, 1 already there"


@on_some_boards_with_and_without_ids
def test_a_replacement_corrects_adds_and_voids_and_is_undone(api, load, assert_standings, rules, columns):
    board, corrected = api.create_board(**rules), ["ana eve 0 2", None, *SEASON[2:], "dee cy 1 0"]
    load(board, build_csv(SEASON, columns))
    with pytest.raises(Problem, match="--replace"):
        load(board, build_csv(corrected, columns))
    second = load(board, build_csv(corrected, columns), earlier="replace").record
    assert_standings(board, rules, corrected)
    undo_import(second)
    assert_standings(board, rules, SEASON)


@on_both_boards
def test_a_correction_moves_a_match_in_time_and_changes_its_sides_and_names(api, load, rules):
    board, header = api.create_board(**rules), "match,side,player,name,place,played_at\n"
    other = "y,,ana,,2,2020-02-01\ny,,bo,Bob,1,2020-02-01\n"
    load(board, header + "x,,ana,,1,2020-01-01\nx,,bo,,2,\n" + other)
    before = get_totals(board)
    fixed = header + "x,A,cy,Cy,1,2021-01-01\nx,A,bo,,1,\nx,B,ana,Ana,2,\n" + other.replace("Bob", "Bo")
    second = load(board, fixed, earlier="replace")
    assert get_count_summary(second) == "0 added, 1 corrected, 1 already there"
    assert [board.get_entry(player)["name"] for player in ("ana", "bo", "cy")] == ["Ana", "Bo", "Cy"]
    assert (set(get_totals(board, period="2020")), board.get_entry("bo")["won"]) == ({"ana", "bo"}, 2)
    assert not list(find_differences(board.snapshot))
    undo_import(second.record)
    assert (get_totals(board), get_totals(board, period="2021")) == (before, {})


@with_and_without_ids
def test_a_voided_match_stays_voided_though_its_row_changes(api, load, assert_standings, columns):
    board = api.create_board(**LADDER)
    load(board, build_csv(SEASON, columns))
    board("PATCH", f"/matches/{get_first_match_id(board)}", {"voided": True, "reason": "cheated"}).expect_status(200)
    second = load(board, build_csv(["ana bo 9 0", *SEASON[1:]], columns), earlier="replace")
    assert get_count_summary(second) == "0 added, 1 kept out, 4 already there"
    assert_standings(board, LADDER, SEASON[1:])


@with_and_without_ids
def test_a_moderators_correction_outlasts_a_merge_a_repeat_and_a_replacement(api, load, assert_standings, columns):
    board, sides = api.create_board(**LADDER), [{"players": ["ana"], "points": 0}, {"players": ["bo"], "points": 2}]
    load(board, build_csv(SEASON, columns))
    board("PATCH", f"/matches/{get_first_match_id(board)}", {"sides": sides, "reason": "swapped"}).expect_status(200)
    load(api.create_board(**LADDER), build_csv(["bob zed 1 0"]))
    api("POST", "/player-merges", {"player": "bo", "into": "bob", "reason": "one person"}).expect_status(200)
    assert load(board, build_csv(SEASON, columns)).record is None
    load(board, build_csv(SEASON[:-1], columns), earlier="replace")
    assert_standings(board, LADDER, ["ana bob 0 2", "bob cy 1 1", *SEASON[2:-1]])


@on_some_boards_with_and_without_ids
def test_opponents_keep_their_matches_with_an_erased_player_through_every_upload(
    api, load, assert_standings, rules, columns
):
    board, longer = api.create_board(**rules), [*SEASON, "cy dee 1 0"]
    first = load(board, build_csv(SEASON, columns)).record
    api("DELETE", "/players/ana").expect_status(204)
    assert get_count_summary(load(board, build_csv(SEASON, columns))) == "0 added, 3 kept out, 2 already there"
    second = load(board, build_csv([*longer, "bo ana 5 0"], columns), earlier="replace").record
    expected = [*(each.replace("ana", "other") for each in longer), "bo later 5 0"]
    assert_standings(board, rules, expected, without=["other", "later"])
    undo_import(first)
    assert_standings(board, rules, expected, without=["other", "later"])
    undo_import(second)
    assert get_totals(board) == {} and "ana" not in str(list(Play.objects.values_list("play_id", "player", "details")))


@pytest.mark.parametrize(("erased", "stays_in", "left"), [("bo", True, {"ana": 0}), ('é"\\', False, {})])
def test_no_reference_names_an_erased_opponent(api, load, erased, stays_in, left):
    board, cell = api.create_board(**LEAGUE), '"' + erased.replace('"', '""') + '"'
    load(board, build_csv([f"ana {cell} 1 0"]))
    second = load(board, build_csv([f"ana {cell if stays_in else 'cy'} 0 1"]), earlier="replace").record
    api("DELETE", f"/players/{quote(erased)}").expect_status(204)
    assert Hold.objects.filter(content__isnull=False).count() == (0 if stays_in else 1)
    undo_import(second)
    assert get_totals(board) == left


def test_an_undone_correction_names_a_merged_opponent_by_their_new_id(api, load):
    board = api.create_board(**LEAGUE)
    load(board, build_csv(["ana bo 0 1", "cy bob 0 1"]))
    second = load(board, build_csv(["ana bo 1 0", "cy bob 0 1"]), earlier="replace").record
    api("POST", "/player-merges", {"player": "bo", "into": "bob", "reason": "one person"}).expect_status(200)
    undo_import(second)
    assert get_totals(board) == {"bob": 6, "ana": 0, "cy": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_csv(["ana Zoë 1 0", "ana Zoe\u0308 1 0"]), "Row 3: the players .* look the same"),
        ("match,player,place\nlive,ana,2\nlive,bo,1\n", "Row 2, column match: 'live' is taken by a match with other"),
        ("id,winner,loser\n1,a,b\n1,b,a\n", "Row 3, column id: '1' is also the id of row 2.* Give each match"),
        ("date,winner,loser\n9000-01-01,a,b\n2020-01-01,a,b\n", "Row 2, column date: is more than 5 minutes ahead"),
        ("winner,loser\n", "a header and no matches"),
    ],
)
def test_a_file_with_an_error_changes_nothing(api, load, text, message):
    board, sides = api.create_board(**LEAGUE), [{"players": ["ana"], "place": 1}, {"players": ["bo"], "place": 2}]
    board("POST", "/matches", {"id": "live", "sides": sides}).expect_status(201)
    with pytest.raises(Problem, match=message):
        load(board, text)
    assert Play.objects.count() == 2


def test_a_file_may_not_take_an_opponents_tiebreak_out_of_range(api, load, monkeypatch):
    for module in ("features.imports.totals", "rules.aggregation"):
        monkeypatch.setattr(f"rankings.{module}.MAX_UNITS", 100)
    with pytest.raises(Problem, match="Row 3"):
        load(api.create_board(**LEAGUE), build_csv(["a z 0 60", "b z 0 60"]))
    assert not Play.objects.exists()


@pytest.mark.parametrize("rules", [LADDER, LEAGUE | {"teams": True}], ids=["ladder", "league"])
def test_an_export_imports_to_the_same_table(api, load, rules):
    board, copy = api.create_board(**rules), api.create_board(**rules)
    load(board, build_csv(SEASON))
    doubles = [{"players": ["=x", "bo"], "place": 1, "team": "red"}, {"players": ["cy"], "place": 1, "team": "red"}]
    sides = [*doubles, {"players": ["dee"], "place": None, "points": 7}]
    more = {"played_at": "2020-05-02T00:00:00Z", "names": {"bo": "Bo"}, "metadata": {"court": 2}}
    board("POST", "/matches", {"id": "-1", "sides": sides, **more}).expect_status(201)
    board("PATCH", "/matches/ana-1", {"voided": True, "reason": "cheated"}).expect_status(200)
    api("DELETE", "/players/ana").expect_status(204)
    exported = b"".join(export_plays(board.snapshot))
    assert get_count_summary(load(copy, exported)) == "6 added"
    assert copy.get("/entries")["entries"] == board.get("/entries")["entries"]
    assert sorted(b"".join(export_plays(copy.snapshot)).splitlines()) == sorted(exported.splitlines())
    assert get_count_summary(load(board, exported, "export.csv")).startswith("0 added")


def test_an_upload_is_previewed_and_imported_by_a_worker(api, work):
    board = api.create_board(**LEAGUE)
    upload = uploads.store_upload(board.snapshot, "season.csv", io.BytesIO(build_csv(SEASON).encode()), "tester")
    assert uploads.list_headers(upload, ImportOptions())[:2] == ["player1", "player2"]
    assert uploads.preview_upload(upload, ImportOptions()).row_count_text == "5 matches"
    uploads.start_upload(upload, ImportOptions())
    work()
    assert get_totals(board) == {"ana": 6, "cy": 4, "bo": 4, "dee": 0}
