"""Files that are rejected unless an option resolves them, and rows that have no result."""

import json
from datetime import date, time
from decimal import Decimal
from io import BytesIO

import pytest

from rankings.features.imports.options import AmbiguousInputError, make_options
from rankings.features.imports.reading.match_reader import MatchReader
from rankings.rules.board import make_rules
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Problem
from tests.features.imports.test_reading import build_workbook, open_reader, read_pairs, read_plays
from tests.features.imports.test_reading_matches import open_match_reader, read_matches

LOW = {"order": "low"}
RACE = {"operator": "best", "order": "low", "display": "duration"}
RATING = {"operator": "rating"}


def read_match_times(text, **options):
    return [f"{to_datetime(item.play.played_at):%d %H:%M}" for item in open_match_reader(text, **options).read_plays()]


@pytest.mark.parametrize("cell", ["DNF", "-", ""])
def test_missing_fact_skips_the_row_where_low_wins(cell):
    content = f"player,run1,run2\nfell,58,{cell}\nfast,50,51\n"
    assert read_pairs(content, LOW | {"scoring": {"run1": 1, "run2": 1}}) == [("fast", 101)]


def test_blank_penalty_or_bonus_is_zero_where_low_wins():
    rules = LOW | {"scoring": {"time": 1, "penalties": 5, "bonus": -1}}
    assert read_pairs("player,time,penalties,bonus\na,50,,\nb,40,1,2\nc,30,DSQ,\n", rules) == [("a", 50), ("b", 43)]


@pytest.mark.parametrize(
    ("rules", "expected_players"),
    [(LOW, "aa"), ({}, "aab"), (LOW | {"operator": "best"}, "aab"), (LOW | {"count_best": 1}, "aab")],
)
def test_missing_round_skips_the_row_only_if_the_total_needs_it(rules, expected_players):
    # Nobody has played R3 yet.
    result = read_plays("player,R1,R2,R3\na,68,68,\nb,80,CUT,\n", rules, rounds=["R1", "R2", "R3"])
    assert "".join(play.player for play in result) == expected_players


def test_skipped_row_must_not_lower_a_total():
    content = "player,score\na,68\nb,80\na,68\nb,CUT\nc,DNS\n"
    with pytest.raises(AmbiguousInputError, match=r"Row 5: 'b' has no result.*--where"):
        read_plays(content, LOW)
    assert read_pairs(content, LOW, where=["player!=b"]) == [("a", 68), ("a", 68)]


def test_status_in_the_place_column_skips_the_row_and_anchors_gaps():
    assert read_pairs("Pos,player,score\nDQ,a,1:40\n1,b,+1\n3rd,c,+2\n-,d,+3\n", RACE) == [
        ("b", 101),
        ("c", 102),
        ("d", 103),
    ]
    assert read_pairs("Pos,player,score\n1,a,272\nCUT,b,160\n", LOW) == [("a", 272)]
    assert read_pairs("Sija,player,score\n1,a,9\nDQ,b,10\n", columns={"place": "Sija"}) == [("a", 9)]


def test_position_column_without_places_is_not_a_status():
    assert read_pairs("Position,player,score\nGK,a,1\nMC,b,2\n") == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(
    "rows",
    [
        "a,1\nb,2\nc,7\nTotal,10\nMean,3.33\nMedian,2",
        "Total,10\na,1\nb,2\nc,7",
        "a,1\nb,2\nSubtotal,3\nc,7\nSubtotal,7\nGrand total,10",
    ],
)
def test_verified_aggregates_are_skipped(rows):
    assert read_pairs(f"player,score\n{rows}\n") == [("a", 1), ("b", 2), ("c", 7)]


@pytest.mark.parametrize("label", ["Total", "Sum", "Average", "Median", "合計"])
def test_unverified_aggregate_needs_an_option(label):
    content = f"player,score\na,5\nb,7\n{label},900\n"
    with pytest.raises(AmbiguousInputError, match=r"Row 4.*--where.*--no-totals"):
        read_plays(content)
    assert read_pairs(content, no_totals=True)[2:] == [(label, 900)]
    assert read_pairs(content, where=[f"player!={label}"]) == [("a", 5), ("b", 7)]


def test_total_is_not_a_side_of_a_match():
    with pytest.raises(AmbiguousInputError, match="--no-totals"):
        read_matches("match,player,points\nx,a,1\nx,b,2\nx,Total,3\n")
    assert read_matches("player,place\nMedian,1\nb,2\n", columns={"match": ""}) == ["Median 1, b 2"]


@pytest.mark.parametrize(
    ("conditions", "expected_players"),
    [(["round=1"], "ab"), (["Round=1", "round=3"], "abd"), (["round!=1", "player!=D"], "ce"), (["round="], "e")],
)
def test_where_selects_rows(conditions, expected_players):
    result = read_plays("round,player,score\n1,a,1\n1,b,2\n2,c,3\n3,d,4\n,e,5\n", where=conditions)
    assert "".join(play.player for play in result) == expected_players


@pytest.mark.parametrize(
    ("condition", "message"), [("round", "neither"), ("heat=1", "No column is headed 'heat'"), ("round=9", "No row")]
)
def test_invalid_condition_is_rejected(condition, message):
    with pytest.raises(Problem, match=message):
        read_plays("round,player,score\n1,a,1\n", where=[condition])


@pytest.mark.parametrize(
    "content",
    [
        "Leaderboard,player,score\nx,a,5\nx,b,4\ny,a,9\n",
        "Category,Rank,player,score\nx,1,a,5\nx,2,b,4\ny,1,a,9\n",
    ],
)
def test_several_leaderboards_need_a_filter(content):
    header = content.partition(",")[0]
    with pytest.raises(AmbiguousInputError, match=r"Row 4.*--where"):
        read_plays(content)
    assert read_pairs(content, where=[f"{header}=y"]) == [("a", 9)]
    assert len(read_plays(content, ignored_columns=[header])) == 3


def test_categories_within_one_ranking_are_one_leaderboard():
    assert len(read_plays("Category,Rank,player,score\nx,1,a,5\ny,2,b,4\nx,3,c,3\n")) == 3


def test_array_elements_are_columns():
    content = json.dumps([{"runs": [{"by": ["a"]}], "scores": list(range(20))}] * 2)
    assert read_pairs(content, columns={"player": "runs.0.by.0", "score": "scores.12"}) == [("a", 12)] * 2


@pytest.mark.parametrize("cell", ["(4.0 DNC)", "(4.0)", "4.0 DNC"])
@pytest.mark.parametrize("options", [{"rounds": ["R1"]}, {"columns": {"score": "R1"}}])
def test_sailing_penalty_gets_no_advice_that_changes_its_value(cell, options):
    with pytest.raises(Problem) as error:
        read_plays(f"player,R1\na,{cell}\n", LOW, **options)
    assert "minus" not in str(error.value) and "--no-result" not in str(error.value)


def test_unmapped_round_needs_an_option():
    content = "player,R1,R2,R3\na,1,2,4\n"
    with pytest.raises(AmbiguousInputError, match=r"'R3' continues R1, R2.*--rounds.*--column"):
        read_plays(content, rounds=["R1", "R2"])
    assert len(read_plays(content, rounds=["R1", "R2"], ignored_columns=["R3"])) == 2


@pytest.mark.parametrize("headers", ["player1 player2 player3 player4", "PlayerA PlayerB PlayerC PlayerD"])
def test_doubles_need_repeated_columns(headers):
    names = headers.split()
    content = f"{','.join(names)},score1,score2\na,b,c,d,10,7\na,,c,-,1,2\n"
    with pytest.raises(AmbiguousInputError, match="repeat --column"):
        read_matches(content)
    columns = {"player1": names[:2], "player2": names[2:]}
    assert read_matches(content, columns=columns) == ["a+b 1 (10), c+d 2 (7)", "a 2 (1), c 1 (2)"]


@pytest.mark.parametrize("headers", ["red1,red2,blue1,blue2", "red,red2,blue,blue2"])
def test_unmapped_partner_is_rejected(headers):
    first, _, second, _ = headers.split(",")
    with pytest.raises(AmbiguousInputError, match="'red2' continues"):
        read_matches(f"{headers},result\na,b,c,d,1-0\n", columns={"player1": first, "player2": second})


def test_full_time_with_a_lower_place_does_not_start_a_race():
    content = "Pos,player,score\n1,a,1:40\n2,b,+1\n\n3,c,1:45\n4,d,+7\n"
    assert read_pairs(content, RACE)[-1] == ("d", 107)


def test_other_fields_cannot_repeat():
    with pytest.raises(Problem, match=r"score cannot be read from 2 columns.*--rounds"):
        read_plays("player,R1,R2\na,1,2\n", columns={"score": ["R1", "R2"]})


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [("Score", ("E", "-4"), "a 2 (0), b 1 (-4)"), ("Time", ("1:02", "59"), "a 2 (62), b 1 (59)")],
)
def test_score_or_time_needs_a_points_order(header, cells, expected):
    content = f"Event,Player,{header}\nx,a,{cells[0]}\nx,b,{cells[1]}\nx,c,DNF\n"
    with pytest.raises(AmbiguousInputError, match="--points-order"):
        read_matches(content)
    assert read_matches(content, points_order="low") == [f"{expected}, c None"]
    assert read_matches(content, points_order="high")[0].startswith("a 1")


def test_gap_is_not_points():
    with pytest.raises(Problem, match="gaps"):
        read_matches("Event,Player,Time\nx,a,48:10.5\nx,b,+3.25\n", points_order="low")


@pytest.mark.parametrize("cell", ["20:00", "8:00 PM", "8pm", "20.00", "20h00"])
def test_date_and_time_are_joined(cell):
    content = f"Date,Time,Home,Away,Result\n13/03/2026,{cell},a,b,0-1\n13/03/2026,9:30,a,b,1-0\n"
    assert read_match_times(content) == ["13 09:30", "13 20:00"]


def test_workbook_date_and_time_are_joined():
    content = build_workbook(games=[["Date", "Time", "Winner", "Loser"], [date(2026, 3, 1), time(20, 15), "a", "b"]])
    (item,) = MatchReader(BytesIO(content), make_rules(RATING), make_options({})).read_plays()
    assert f"{to_datetime(item.play.played_at):%d %H:%M}" == "01 20:15"


def test_race_times_are_not_times_of_day():
    content = "Race,Date,Pos,Driver,Time\nx,2026-03-01,1,a,1:32:03\nx,2026-03-01,2,b,+5\n"
    assert read_match_times(content) == ["01 00:00"]


def test_repeated_played_at_joins_for_plays():
    (play,) = read_plays("player,score,Tag,Zeit\na,1,13.03.2026,18:30\n", columns={"played_at": ["Tag", "Zeit"]})
    assert f"{to_datetime(play.played_at):%d %H:%M}" == "13 18:30"


@pytest.mark.parametrize(
    "content",
    [
        "winner,loser\na,b\na,c\nb,d\n",
        "winner,loser\na,b\nc,d\na,c\nb,d\na,e\nb,f\nc,g\nd,h\n",
        "Round,winner,loser\nFinal,a,b\nSemi-finals,a,c\n",
        "Week,winner,loser\n2,a,b\n1,b,a\n",
        "created_at,winner,loser\n2026-03-02,a,b\n2026-03-01,b,a\n",
        "Time,winner,loser\n20:00,a,b\n18:30,b,a\n",
        "id,winner,loser\n12,a,b\n11,b,a\n",
        "date,winner,loser\n2026-03-02,a,b\n2026-03-02,b,a\n2026-03-01,c,d\n",
    ],
)
def test_newest_first_needs_an_option(content):
    header, *rows = content.splitlines()
    with pytest.raises(AmbiguousInputError, match="--reverse"):
        read_matches(content, rules=RATING)
    expected = read_matches("\n".join([header, *reversed(rows)]), rules=RATING)
    assert (
        read_matches(content, rules=RATING, reverse=True)
        == expected
        != read_matches(content, rules=RATING, reverse=False)
    )


def test_reverse_applies_to_plays_after_gaps_are_resolved():
    assert read_pairs("player,score\na,1:40\nb,+1.5\n", RACE, reverse=True) == [("b", Decimal("101.5")), ("a", 100)]


def test_row_for_each_opponent_is_rejected():
    content = "Team,Opponent,For,Against,Venue\na,b,2,1,H\nb,a,1,2,A\n"
    columns = {"player1": "Team", "player2": "Opponent", "points1": "For", "points2": "Against"}
    with pytest.raises(AmbiguousInputError, match=r"Row 3: is the match of row 2 again.*--where"):
        read_matches(content, columns=columns)
    assert read_matches(content, columns=columns, where=["Venue=H"]) == ["a 1 (2), b 2 (1)"]


def test_exported_state_is_read():
    content = "player,score,player_hidden,undated,held_at,age_seconds\na,1,true,true,1970-01-01T00:00:01Z,7\n"
    (item,) = open_reader(content, {"decimals": 0}).read_plays()
    assert (item.hidden_players, item.undated, item.held_at, item.age_seconds) == (("a",), True, 10**6, 7)
    (item,) = open_match_reader("match,player,place,player_hidden\nx,a,1,\nx,b,2,true\n").read_plays()
    assert item.hidden_players == ("b",)
