"""Races, golf, contests, quizzes and arcade lists as organisers keep them."""

import json
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from rankings.features.imports.options import AmbiguousInputError
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Problem
from tests.features.imports.test_reading import (
    BERLIN,
    build_workbook,
    open_reader,
    read_pairs,
    read_plays,
    read_scores,
    read_times,
)

RACE = {"operator": "best", "order": "low", "display": "duration"}
NO_RESULTS = [
    "DNF",
    "dns",
    "Dsq",
    "DSQ2",
    "NC",
    "W/D",
    "-",
    "—",
    "N/A",
    "#DIV/0!",
    "",
    "Ret.",
    "DNF (lap 3)",
    "CUT",
    "棄権",
]


@pytest.mark.parametrize("cell", [*NO_RESULTS, "+1 Lap", "+2 laps", "1L"])
@pytest.mark.parametrize("rules", [{}, RACE])
def test_a_row_with_no_result_is_skipped_and_named(cell, rules):
    file = open_reader(f"player;score\na;5\nb;{cell}\nc;{cell}\n", rules)
    assert [item.play.player for item in file.read_plays()] == ["a"]
    assert str(file.skipped) == f"{cell or 'empty'} (rows 3, 4)"


@pytest.mark.parametrize("cell", ["DNG", "1:O2", "12a", "Engine", "1/2", "245/6", "+fast", "x"])
def test_any_other_text_is_an_error(cell):
    for rules in ({}, RACE):
        with pytest.raises(Problem, match="Row 3, column score"):
            read_scores(["5", cell], rules)


def test_more_words_for_no_result_can_be_given():
    assert read_scores(["5", "ENGINE", "Spun off"], no_result=["engine", "spun off"]) == [5]


def test_a_fact_with_no_result_is_zero():
    rules, rows = {"scoring": {"r1": 1, "r2": 1}}, [["a", "WD", 5], ["b", 4, "#N/A"], ["c", "DNS", "DNS"]]
    file = open_reader(build_workbook(plays=[["player", "r1", "r2"], *rows]), rules)
    assert [item.play.score for item in file.read_plays()] == [5000, 4000]
    assert (str(file.zeroed), str(file.skipped)) == ("WD (row 2); #N/A (row 3)", "DNS (row 4)")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1:40", "+3.250", "+1:02.100", "+ 4,5s", "＋2", "s.t."], [100, "103.25", "162.1", "104.5", 102, 102]),
        (["1:40", "DSQ", "1:40", "+1"], [100, 100, 101]),
        (["1:40", "+1", "1:30", "+2"], [100, 101, 90, 92]),
        (["1h 00' 05\"", "+ 0' 12\"", "+1'05"], [3605, 3617, 3670]),
    ],
)
def test_a_gap_is_added_to_the_leading_time(cells, expected):
    assert read_scores(cells, RACE) == [Decimal(time) for time in expected]


@pytest.mark.parametrize(
    "content",
    [
        "pos,player,score\n1,a,1:40\n2,b,+1\n1,a,1:50\n2,c,1:51\n3,b,+2\n",
        "player,score\na,1:40\nb,+1\n\na,1:50\nb,+2\n",
        "player,score\na,1:40\nb,+1\nplayer,score\na,1:50\nb,+2\n",
        "player,score,played_at\na,1:40,2020-01-01\nb,+1,2020-01-01\na,1:50,2020-01-02\nb,+2,2020-01-02\n",
    ],
)
def test_places_breaks_and_dates_show_where_a_race_begins(content):
    assert [time for player, time in read_pairs(content, RACE) if player == "b"] == [101, 112]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["+3", "1:40"], "no leading time"),
        (["1:40", "1:45", "+9"], "row 2 or row 3"),
        (["1:40", "+1", "1:50", "+2"], "row 2 or row 4"),
    ],
)
def test_a_gap_to_an_ambiguous_time_is_rejected(cells, message):
    with pytest.raises(Problem, match=message):
        read_scores(cells, RACE)


def test_a_workbook_may_show_a_gap_by_its_format():
    rows = [["player", "score"], ["a", timedelta(seconds=100)], ["b", 3.125], ["c", timedelta(seconds=62)]]
    content = build_workbook({"B3": "+0.000", "B4": "\\+mm:ss"}, plays=rows)
    assert [time for _, time in read_pairs(content, RACE)] == [100, Decimal("103.125"), 162]


def test_it_reads_golf_quiz_and_chess_scores():
    assert read_scores(["-4", "E", "+3", "8.00 / 10", "7/10", "12 pts", "3½"]) == [-4, 0, 3, 8, 7, 12, 3.5]
    assert [(play.score, play.attempts) for play in read_plays("player,score\na,8 / 10", {"operator": "ratio"})] == [
        (8000, 10)
    ]


@pytest.mark.parametrize(
    "cell", ["46106.7708333333", "46106,770833", "2026-03-25 18:30 CET", "Wed Mar 25 18:30:00 CET 2026"]
)
def test_it_reads_serials_and_abbreviations(cell):
    assert read_times([cell], BERLIN) == ["2026-03-25 17:30:00"]


def test_an_abbreviation_must_fit_the_zone_and_resolves_a_repeated_time():
    assert read_times(["2025-10-26 02:30 CEST", "2025-10-26 02:30 CET"], BERLIN) == [
        "2025-10-26 00:30:00",
        "2025-10-26 01:30:00",
    ]
    assert read_times(["2026/03/25 6:30:00 PM ET"], timezone="America/New_York") == ["2026-03-25 22:30:00"]
    with pytest.raises(AmbiguousInputError, match=r"CEST is not the time of Europe/Berlin.*--timezone"):
        read_times(["2026-03-25 18:30 CEST"], BERLIN)


ROWS = [{"player": "a", "score": 3}, {"score": 2, "player": "b"}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=1).encode("utf-8-sig"),
        json.dumps({"title": "Cup", "links": [{"href": "x"}], "data": {"results": ROWS}}, indent=1),
        json.dumps({"races": [{"results": ROWS}]}),
        json.dumps({"members": dict(enumerate(ROWS))}),
        json.dumps({"values": [["player", "score"], ["a", 3], ["b", "2"]]}),
        '"Spring" Cup, 2026\n[Results]\nplayer,score\na,3\nb,2\n',
        "[Results]\nplayer,score\n,(points)\na,3\nb,2\nTotal,5\nAverage,2.5\n",
        "pos,player,score\n#,name,pts\n1,a,3\n2,b,2\nTotal,,5\n",
        "player,score\na,3\nb,2\n,5\n",
        "player,score\na,3,new record\nb,2,,7\n",
        "player,score,,\na,3,,Prizes\nb,2,9,\n,,,Gold\n",
        build_workbook(plays=[["player", "score"], ["a", 3, 1], ["b", 2, None, "Notes"], ["Sum", 5]]),
        "player,score,attempts,team,Team,team_name\na,3,XXO,.,x,Reds\nb,2,-1,,,Blues\n",
    ],
    ids=lambda content: "",
)
def test_it_finds_the_table_in_what_surrounds_it(content):
    assert read_pairs(content) == [("a", 3), ("b", 2)]


def test_a_document_with_several_lists_needs_an_option():
    content = json.dumps({"men": ROWS, "women": [{"driver": {"code": "c"}, "player": "x", "score": 1}]})
    with pytest.raises(AmbiguousInputError, match=r"men, women.*--sheet"):
        read_plays(content)
    assert read_pairs(content, sheet="women", columns={"player": "driver.code"}) == [("c", 1)]


@pytest.mark.parametrize("content", ["a,1.5\nb,2\n", "a;1,5\nb;2,0\n", '[["a", 1.5], ["b", 2]]'])
def test_a_file_with_no_header_has_numbered_columns(content):
    assert read_pairs(content, no_header=True, columns={"player": "1", "score": "2"}) == [("a", 1.5), ("b", 2)]


def test_each_cell_of_a_round_is_a_play():
    content = "id,player,R1,R2,score\n7,a,1,2,3\n8,b,-,4,4\n"
    assert [(play.id, play.score) for play in read_plays(content, rounds=["r1", "r2"])] == [
        ("7:r1", 1000),
        ("7:r2", 2000),
        ("8:r2", 4000),
    ]
    with pytest.raises(Problem, match=r"column R1: .* a round that was dropped"):
        read_plays("player,R1\na,(7)\n", rounds=["R1"])


def test_a_round_that_is_headed_by_a_date_counts_on_it():
    content = build_workbook(plays=[["player", datetime(2026, 4, 3), "13/04/2026"], ["a", 1, 2]])
    read = read_plays(content, rounds=["2026-04-03 00:00:00", "13/04/2026"])
    assert [to_datetime(play.played_at).day for play in read] == [3, 13]


def test_a_display_name_is_put_on_one_line():
    (play,) = read_plays('player,name,score\n"Ana\nLopez","\u200bAna\r\n Lo\u00adpez\x7f",1\n')
    assert (play.player, play.name) == ("Ana Lopez", "Ana Lopez")


def test_missing_headers_list_the_likeliest_row():
    with pytest.raises(AmbiguousInputError, match="Row 3 has 'Pos, Driver, Time'"):
        read_plays("Spring Cup; round 2\n\nPos,Driver,Time\n1,ana,1:02\n2,bo,DNF\n")


@pytest.mark.parametrize("content", ["player,score,note\na,1,234,x\n", "score,player\n5,Smith, John\n"])
def test_a_cell_that_a_separator_may_have_cut_is_rejected(content):
    with pytest.raises(Problem, match="has more cells"):
        read_plays(content)
