"""Each way in which a file may write matches, and each fault in one."""

import io
import json

import pytest

from rankings.features.imports.options import make_options
from rankings.features.imports.reading.columns import list_fields
from rankings.features.imports.reading.match_columns import LAYOUTS
from rankings.features.imports.reading.match_reader import MatchReader
from rankings.rules.board import make_rules
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Problem

LEAGUE = {"place_points": [3, 1], "draw_points": 1}


def open_match_reader(text, rules=LEAGUE, row_limit=None, **options):
    return MatchReader(io.BytesIO(text.encode()), make_rules(rules), make_options(options), row_limit)


def format_match(match):
    """Writes a match as `ana+bo 1 (2), cy 2 (0)`: each side's players, place and points."""
    return ", ".join(
        f"{'+'.join(side.players)} {side.place}" + ("" if side.points is None else f" ({side.points})")
        for side in match.sides
    )


def read_matches(text, **more):
    return [format_match(item.play) for item in open_match_reader(text, **more).read_plays()]


def test_the_admin_offers_every_field_of_every_shape():
    assert set(list_fields(make_rules(LEAGUE))) == {field for shape in LAYOUTS for field in shape.fields}


@pytest.mark.parametrize(
    "text",
    [
        "player1,player2,points1,points2\nana,bo,1,2\n",
        "Div,HomeTeam,AwayTeam,FTHG,FTAG,FTR\nE0,ana,bo,1,2,A\n",
        "Results\n\nHome;Home goals;Away goals;Away\nana;1;2,0;bo\nTotal;1;2;\n",
        "Team 1,FT,Team 2\nana,1–2,bo\n",
        "Round,Home,Score,Away\n1,ana,1 : 2,bo\n",
        "match,player,points\nm,ana,1\nm,bo,2\n",
        "Game,Name,Goals\n1,ana,1\n1,bo,2\n",
        '{"home": "ana", "away": "bo", "home_score": 1, "away_score": 2}\n',
        json.dumps({"matches": [{"sides": [{"players": ["ana"], "points": 1}, {"players": ["bo"], "points": 2}]}]}),
    ],
)
def test_one_result_in_each_way_that_it_is_written(text):
    assert read_matches(text) == ["ana 2 (1), bo 1 (2)"]


def test_games_of_chess():
    text = "White,Black,Result\na,b,1-0\na,c,½-½\nb,c,1/2-1/2\nc,a,*\nb,BYE,1-0\nc,b,\n"
    reader = open_match_reader(text)
    assert [format_match(item.play) for item in reader.read_plays()] == [
        "a 1 (1), b 2 (0)",
        "a 1 (0.5), c 1 (0.5)",
        "b 1 (0.5), c 1 (0.5)",
    ]
    assert str(reader.skipped) == "* (row 5); a bye (row 6); empty (row 7)"


def test_a_winner_may_be_named():
    assert read_matches("Winner,Loser,Score\nana,bo,6-4 6-3\n") == ["ana 1, bo 2"]
    assert read_matches("player1,player2,score,winner\nana,Mc,3-1,Mc\nana,bo,,Draw\n") == ["ana 2, Mc 1", "ana 1, bo 1"]


def test_a_side_that_retires_loses_and_a_fixture_is_skipped():
    text = "player1,player2,points1,points2\nana,bo,Ret,0\nana,cy,NA,NA\nbo,cy,,\n"
    assert read_matches(text) == ["ana None, bo 1 (0)"]


def test_a_races_rows_may_be_anywhere_and_its_places_in_any_style():
    text = "Race,Pos,Driver,Pts\nx,1st,a,10\ny,1.,b,10\nx,=2,b,\nx,T2,c,\ny,DSQ,a,\nx,,d,\nz,,a,\nz,-,b,\n"
    reader = open_match_reader(text)
    assert [format_match(item.play) for item in reader.read_plays()] == ["a 1, b 2, c 2, d None", "b 1 (10), a None"]
    assert (str(reader.unplaced), str(reader.skipped)) == ("empty (row 7); DSQ (row 6)", "empty (row 8); - (row 9)")
    assert reader.columns.guessed == {"match": "Race", "place": "Pos", "player": "Driver", "points": "Pts"}


def test_a_race_that_nobody_finished_is_a_match():
    assert read_matches("match,player,place\nx,a,DNF\nx,b,Engine\n", no_result=["engine"]) == ["a None, b None"]


def test_partners_share_a_side_or_a_team_but_a_teams_drivers_do_not():
    assert read_matches("match,side,player,place\nx,A,a,2\nx,B,c,1\nx,A,b,\nx,B,d,1\n") == ["a+b 2, c+d 1"]
    assert read_matches("match,team,player,points\nx,red,a,2\nx,red,b,2\nx,blue,c,1\n") == ["a+b 1 (2), c 2 (1)"]
    assert read_matches("match,team,player,place\nx,red,a,1\nx,red,b,3\nx,blue,c,2\n") == ["a 1, b 3, c 2"]


def test_a_fields_own_header_beats_a_synonym_and_a_selected_one_beats_both():
    text = "id,race,match,name,driver,player,place\n7,r,m,Ana,d1,a,1\n8,r,m,Bo,d2,b,2\n"
    (item,) = open_match_reader(text).read_plays()
    assert (item.play.id, item.play.names) == ("m", {"a": "Ana", "b": "Bo"})
    (item,) = open_match_reader(text, columns={"match": "race", "player": "driver"}).read_plays()
    assert (item.play.id, item.play.players) == ("r", ["d1", "d2"])


def test_matches_come_by_time_then_by_row_and_the_undated_last():
    text = "id,date,home,away,result\nu,,a,b,1-0\nz,13/04/2020,a,b,1-0\ny,03/04/2020,a,b,1-0\nx,03/04/2020,a,b,1-0\n"
    items = list(open_match_reader(text).read_plays())
    assert [item.play.id for item in items] == list("yxzu")
    assert str(to_datetime(items[0].play.played_at).date()) == "2020-04-03"


def test_names_that_are_no_ids_tell_matches_apart_with_their_times():
    text = "race,date,driver,pos\nspa,2020-01-01,a,1\nspa,2021-01-01,a,2\nspa,2020-01-01,b,2\nspa,2021-01-01,b,1\n"
    assert (
        read_matches(text, columns={"id": ""}) == read_matches(text, columns={"match": ""}) == ["a 1, b 2", "a 2, b 1"]
    )


def test_letter_case_tells_matches_of_different_times_apart_and_never_sides():
    rows = (
        "aB,a,1,Red,2020-01-01\naB,b,1,red,2020-01-01\naB,c,2,BLUE,2020-01-01\nAb,a,2,,2020-01-02\nAb,b,1,,2020-01-02"
    )
    assert read_matches(BY_PLAYER + rows) == ["a+b 1, c 2", "a 2, b 1"]


def test_a_preview_leaves_out_the_matches_that_it_cuts_short():
    reader = open_match_reader("match,player,place\nw,a,1\nx,a,1\nx,b,2\ny,a,1\ny,b,2\ny,c,3\nw,b,2\n", row_limit=5)
    assert [item.play.id for item in reader.read_plays()] == ["x"] and reader.is_truncated


BY_PLAYER, BY_MATCH = "match,player,place,side,played_at\n", "home,away,points1,points2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("player,score\na,1\n", "No column is headed match.* say --column match="),
        ("home,away\na,b\n", "No column is headed points1.* has match, player and place, or player1"),
        (BY_PLAYER + "x,a,1\ny,b,1\ny,c,2\n", "Row 2: the match 'x' has only one side"),
        (BY_PLAYER + "x,a,1\nx,b,2\nx,a,3\n", "Row 4: the match 'x' has 'a' in row 2 too"),
        (BY_PLAYER + "Spa,a,1\nSpa,b,2\nspa,c,3\nspa,d,4\n", "Row 4: the match 'spa' is 'Spa' in row 2"),
        (BY_PLAYER + "R 1,a,1,,2020-01-01\nR  1,b,2,,2020-01-01\n", "Row 3: the match .* would count apart"),
        (BY_PLAYER + "x,a,1\n,b,2\n", "Row 3, column match: is empty"),
        (BY_PLAYER + "x,a,1\nx,,2\n", "Row 3, column player: is empty"),
        (BY_PLAYER + "x,a,1\nx,b,Gearbox\n", "Row 3, column place: 'Gearbox' is not a place.*--no-result"),
        (BY_PLAYER + "x,a,1\nx,b,0\n", "Row 3, column place: '0' is not a place"),
        (BY_PLAYER + "x,a,1,A\nx,b,2,A\nx,c,3,B\n", "Row 3: has another result than row 2"),
        (BY_PLAYER + "x,a,1,,2020-01-01\nx,b,2,,2020-01-02\n", "Row 3, column played_at: differs from that of row 2"),
        (BY_PLAYER + "".join(f"x,p{n},1\n" for n in range(300)), "Row 202: the match 'x' has more than 200 players"),
        ("match,side,player,points\nx,A,a,1\nx,A,b,2\nx,B,c,0\n", "Row 3: has other points than row 2"),
        (BY_MATCH + "a,b,1,0\na,a,1,0\n", "Row 3: 'a' is in the match twice"),
        (BY_MATCH + "a,,1,0\n", "Row 2, column away: is empty"),
        (BY_MATCH + "a,b,1,\n", "Row 2, column points2: has no points, though the other side has"),
        (BY_MATCH + "a,b,#REF!,1\n", "Row 2, column points1: has no points, though the other side has"),
        (BY_MATCH + "a,b,1,two\n", "Row 2, column points2: 'two' is not a number"),
        (BY_MATCH + "a,b,1e99,0\n", "Row 2: points: "),
        ("home,away,result\na,b,H\n", "Row 2, column result: 'H' is not a result such as 2-1"),
        ('{"sides": [{"players": "a"}]}\n', "Row 1, column sides: is not as the API takes it"),
        ('{"sides": []}\n', "Row 1, column sides: a match needs at least two"),
    ],
)
def test_an_error_names_its_row_and_its_cause(text, message):
    with pytest.raises(Problem, match=message):
        read_matches(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": ["R1"]}, "cannot be used on a board of matches"),
        ({"columns": {"player": "a", "points1": "b"}}, "player, points1 do not go together"),
        ({"columns": {"score": "a"}}, "'score' is none of this board's"),
    ],
)
def test_options_that_do_not_fit_matches_are_rejected(options, message):
    with pytest.raises(Problem, match=message):
        read_matches(BY_MATCH, **options)
