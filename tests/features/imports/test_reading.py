"""Reading files in common formats. These tests need no database."""

import io
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankings.features.imports.options import AmbiguousInputError, make_options
from rankings.features.imports.reading.reader import PlayReader
from rankings.rules.board import make_rules
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Problem, TooLarge
from rankings.rules.scores import to_number
from rankings.rules.spreadsheet_text import escape_cell, unescape_cell

BERLIN = {"timezone": "Europe/Berlin"}


def open_reader(content, rules=None, **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    return PlayReader(file, make_rules({"decimals": 3} | (rules or {})), make_options(options))


def read_plays(*arguments, **options):
    return [item.play for item in open_reader(*arguments, **options).read_plays()]


def read_pairs(*arguments, **options):
    return [(play.player, to_number(play.score, 3)) for play in read_plays(*arguments, **options)]


def read_scores(cells, rules=None, **options):
    return [score for _, score in read_pairs("player;score\n" + "".join(f"a;{c}\n" for c in cells), rules, **options)]


def read_times(cells, rules=None, **options):
    content = "player;score;played_at\n" + "".join(f"a;1;{cell}\n" for cell in cells)
    return [f"{to_datetime(play.played_at):%Y-%m-%d %H:%M:%S}" for play in read_plays(content, rules, **options)]


def build_workbook(formats=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "player,score\n007,12.5\nZoë,7",
        "\ufeffsep=;\r\nLeague 2026;\r\n;\r\n PLAYER ;Score\r\n007;12,5\r\n;\r\nZoë;7\r\n",
        "score\tplayer\r12.5\t007\r7\tZoë\r",
        'player|score|\n"007"|"12,5"|\nZoë|7|\n',
        'player, score\n007, "12.5"\n\n   \nZoë, 7\n',
        '{"player": "007", "score": 12.5}\n\n{"Score": "7", "player": "Zoë", "name": null}\n',
        build_workbook(
            notes=[["Read me"]],
            plays=[["League"], [], [None, "Player", "Score"], [None, "007", 12.5], [None, "Zoë", 7]],
        ),
        build_workbook({"A2": "000"}, plays=[["player", "score"], [7, 12.500000000000002], ["Zoë", "7"]]),
    ],
    ids=lambda content: "",
)
def test_it_gives_the_clean_files_plays(content):
    assert read_pairs(content) == [("007", Decimal("12.5")), ("Zoë", 7)]


@pytest.mark.parametrize(
    ("encoding", "player"),
    [
        *(("cp1250", "Łukasz"), ("cp1251", "Иван"), ("cp1252", "Zoë"), ("cp932", "ﾀﾛｳ"), ("gb18030", "王伟")),
        *(("cp949", "김민준"), ("utf-16", "Zoë"), ("utf-16-le", "ana"), ("utf-16-be", "ana")),
    ],
)
def test_encoding_other_than_utf8_must_be_named(encoding, player):
    content = f"player,score\n{player},1\n".encode(encoding)
    with pytest.raises(AmbiguousInputError, match=r"--encoding: cp1252"):
        read_plays(content)
    assert read_pairs(content, encoding=encoding) == [(player, 1)]


def test_invalid_utf8_late_in_the_file_is_rejected():
    content = "player,score,note\n" + f"a,1,{'x' * 1000}\n" * 3000 + "山田太郎,1,\n"
    with pytest.raises(AmbiguousInputError, match="--encoding"):
        read_plays(content.encode("cp932"))


@pytest.mark.parametrize("cell", ["21-Aug-60", "21/08/60", "Aug 21, 60"])
def test_two_digit_year_is_not_far_in_the_future(cell):
    assert read_times([cell], date_order="dmy") == ["1960-08-21 00:00:00"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "2.5"], ["1234", "2.5"]),
        (["1,234", "2,5"], ["1.234", "2.5"]),
        (["1.234", "1.234.567"], ["1234", "1234567"]),
        (["1 234,5", "1\u00a0234", "1’234", "0,123"], ["1234.5", "1234", "1234", "0.123"]),
        (["−3", "(3)", "3-", "+3", "１２", "1.5E+3", ".5", "12,34,567"], [-3, -3, -3, 3, 12, 1500, ".5", 1234567]),
    ],
)
def test_it_reads_numbers(cells, expected):
    assert read_scores(cells) == [Decimal(number) for number in expected]


@pytest.mark.parametrize(
    "cell",
    [
        "1:23.040",
        "1:23,04",
        "1:23:040",
        "0:01:23.04",
        "1'23\"040",
        "1m 23.04s",
        "PT1M23.04S",
        "1分23秒04",
        "83.04 s",
        "83.04",
    ],
)
def test_it_reads_durations(cell):
    assert read_scores([cell], {"display": "duration"}) == [Decimal("83.04")]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-25T17:30:00Z", "2026-03-25 18:30", "25.03.2026 18:30", "3/25/2026 6:30 PM", "3/25/26 18:30:00"),
        *("2026/3/25 18:30", "25 Mar 2026 18:30", "March 25, 2026 at 6:30 pm", "Wed, 25 Mar 2026 17:30:00 GMT"),
        *(
            "2026年3月25日(水) 18時30分",
            "2026-03-26 02:30:00 +0900",
            "2026-03-25 17:30:00 UTC",
            "1774459800",
            "1774459800000",
        ),
    ],
)
def test_it_reads_times_in_the_boards_zone(cell):
    assert read_times([cell], BERLIN) == ["2026-03-25 17:30:00"]


def test_a_later_row_resolves_the_order_of_day_and_month():
    assert read_times(["03/04/2026", "13/04/2026"])[0] == "2026-04-03 00:00:00"
    assert read_times(["03/04/2026", "04/13/2026"])[0] == "2026-03-04 00:00:00"


def test_looking_ahead_in_a_long_file_loses_no_row():
    assert read_scores([*range(5000), "1,234", *range(5000), "2,5"]) == [
        *range(5000),
        Decimal("1.234"),
        *range(5000),
        2.5,
    ]


def test_a_bare_date_falls_in_that_day_of_the_board():
    rules = {"day_starts_at": "04:00"}
    assert read_times(["2026-03-25"], rules) == ["2026-03-25 04:00:00"]
    (play,) = read_plays(build_workbook(plays=[["player", "score", "played at"], ["a", 1, date(2026, 3, 25)]]), rules)
    assert to_datetime(play.played_at).hour == 4


def test_it_reads_a_workbooks_own_times_and_durations():
    rows = [["player", "score", "played_at"], [81, time(0, 1, 23, 40_000), datetime(2026, 3, 25, 18, 30)]]
    (play,) = read_plays(build_workbook(plays=rows), BERLIN | {"display": "duration"})
    assert (play.player, play.score, to_datetime(play.played_at).hour) == ("81", 83_040, 17)


@pytest.mark.parametrize(
    ("read", "cells", "option", "answer", "expected"),
    [
        (read_scores, ["1,234"], "decimal", "point", 1234),
        (read_scores, ["1.234"], "decimal", "comma", 1234),
        (read_times, ["03/04/2026"], "date_order", "dmy", "2026-04-02 22:00:00"),
        (read_times, ["25/03/26"], "date_order", "ymd", "2025-03-25 23:00:00"),
        (read_times, ["2025-10-26 02:30"], "repeated_time", "second", "2025-10-26 01:30:00"),
        (read_times, ["2026-03-29 02:30"], "timezone", "UTC", "2026-03-29 02:30:00"),
    ],
)
def test_an_ambiguous_cell_names_the_option_that_resolves_it(read, cells, option, answer, expected):
    with pytest.raises(AmbiguousInputError, match=f"Row 2, column .*--{option.replace('_', '-')}") as refusal:
        read(cells, BERLIN)
    assert refusal.value.option == option
    assert read(cells, BERLIN, **{option: answer}) == [expected]


def test_a_file_that_mixes_formats_resolves_nothing():
    with pytest.raises(AmbiguousInputError):
        read_scores(["1,234", "2,5", "2.5"])
    with pytest.raises(Problem, match=r"Row 2.*--date-order dmy"):
        read_times(["04/13/2026"], date_order="dmy")


def test_a_point_is_the_decimal_mark_between_commas():
    assert read_pairs("player,score\na,83.519\n") == [("a", Decimal("83.519"))]


def test_several_sheets_need_an_option():
    content = build_workbook(May=[["player", "score"], ["a", 1]], June=[["player", "score"], ["b", 2]])
    with pytest.raises(AmbiguousInputError, match=r"May, June.*--sheet"):
        read_plays(content)
    assert read_pairs(content, sheet="june") == [("b", 2)]


def test_it_maps_headers_and_lists_those_ignored():
    mapped = open_reader("Who,Points,score,Note\na,2,9,x\n", columns={"player": "who", "score": "Points"})
    assert [item.play.score for item in mapped.read_plays()] == [2000]
    assert list(mapped.columns.ignored) == ["score", "Note"]


def test_json_lines_take_the_apis_shape():
    line = '{"id": 5, "player": "a", "facts": {"kills": 2}, "segments": {"land": "JP"}, "metadata": {"x": 0.10}}'
    (play,) = read_plays(line, {"scoring": {"kills": 10}, "segments": ["land"]})
    assert (play.id, play.score, play.details.segments, play.metadata) == ("5", 20_000, {"land": "JP"}, '{"x":0.10}')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("who,score\na,1\n", "--column player=HEADER"),
        ("player,score,Score\na,1,2\n", "Row 1, column score: is there twice"),
        ("Title\n\nplayer,SCORE\na,1\nb,lots\n", "Row 5, column SCORE: 'lots' is not a number"),
        ("player,score\na,1,234\n", "Row 2: has more cells"),
        ("player,score\n,1\n", "Row 2, column player: is empty"),
        ("player,score\na,Infinity\n", "Row 2, column score"),
        ("player,score\na,1:23\n", "`duration` board"),
        ('player,score\n"a,1\nb,2\n', "Row 2: cannot be read"),
        ("player,score,metadata\na,1,{\n", "Row 2, column metadata"),
        *(
            (f"player,score,played_at\na,1,{cell}\n", "Row 2, column played_at")
            for cell in ("25 March", "March 2026", "461", "18:30", "2026-02-30", "2026-03-25 18:30 EST", "0001-01-01")
        ),
        ('{"player": "a", "score": 1}\n[1]\n', "Row 2: is not one JSON object"),
        ('{"player": "a", "score": true}\n', "Row 1, column score"),
        ('{"player": "a", "score": 1e999999999999999999999}\n', "Row 1"),
        ('{"player": ["a"], "score": 1}\n', "Row 1, column player"),
        ('[{"player": "a", "score": 1},', "neither JSON nor JSON Lines"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (build_workbook(plays=[["player", "score"], ["#N/A", 1]]), "Row 2, column player: '#N/A'"),
        (build_workbook(plays=[["player", "score"], [7.65611979602879e16, 1]]), "format the column as text"),
        ("player,score\na," + "1" * 2**20, "Row 2: is longer than the limit"),
        ("player,score\n" + "a" * 200_000 + ",1", "Row 2: cannot be read"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_that_names_the_cause(content, message):
    with pytest.raises(Problem) as refusal:
        read_plays(content)
    assert message in str(refusal.value) and "\n" not in str(refusal.value)


def test_it_rejects_a_zip_bomb():
    file = io.BytesIO(build_workbook(plays=[["player", "score"], ["a", 1]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet9.xml", b" " * 2**22)
    with pytest.raises(TooLarge):
        read_plays(file.getvalue())


@given(st.text("'=+-@ \u3000＝a", min_size=1))
def test_escaped_text_is_no_formula_and_comes_back(text):
    assert escape_cell(text)[0] not in "=+-@＝"
    assert unescape_cell(escape_cell(text)) == text


def read_outcome(content):
    try:
        return [(item.play, item.has_id, item.has_time) for item in open_reader(content).read_plays()]
    except Problem as problem:
        return problem.code


@given(
    play_id=st.sampled_from(["", "7", ".", "..", ".a", "x" * 129]),
    player=st.sampled_from(["", "007", ".", "Total", "a\x01b", "x" * 129]),
    name=st.sampled_from(["", "Zoë", "a\u200bb", "x" * 129]),
    score=st.sampled_from(["5", "-2.5", "2,5", "１２", "1.23456", "9" * 30, "DNF", ""]),
    played_at=st.sampled_from(["", "2026-03-25T17:30:00Z", "2026-13-25T17:30:00Z", "2026-03-25", "N/A"]),
)
def test_fast_path_agrees_with_the_general_path(play_id, player, name, score, played_at):
    header, row = "id;player;name;score;played_at", f"{play_id};{player};{name};{score};{played_at}"
    # A `voided` cell forces the general path.
    assert read_outcome(f"{header}\n{row}") == read_outcome(f"{header};voided\n{row};false")
