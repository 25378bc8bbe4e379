import codecs
import csv
import io
import json
import threading
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection

from rankings.engine.board_cache import StaleBoardError
from rankings.engine.read.selection import select_ranking
from rankings.engine.sql.database import open_snapshot
from rankings.features.exports.service import export_award_list, export_plays, export_ranking
from rankings.features.exports.spooling import spool_stream
from rankings.models import AwardList, JournalEntry
from tests.servers import wait_until

SPECIAL_TEXTS = ["=1+1", "+a", "-b", "@c", "'=d", "'e", '"f"', " g ", "007", "h,;i", "山田", "Total"]


def parse_rows(stream):
    content = b"".join(stream)
    assert content.startswith(codecs.BOM_UTF8)
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_exported_plays_import_to_an_equal_board(api, load):
    rules = {"decimals": 3, "teams": True, "segments": ["land"], "tiebreaks": [{"name": "goals"}]}
    source, copy = api.create_board(**rules), api.create_board(**rules)
    for n, text in enumerate(SPECIAL_TEXTS):
        fields = {"team": text, "team_name": text, "segments": {"land": text}, "tiebreaks": {"goals": -(n % 2)}}
        source.record_play(
            text, "-1.234", "2020-01-01T00:00:00.000001Z", id=text, name=text, metadata={"n": text}, **fields
        )
    source.record_play("plain", 1, id="void", metadata=-1)
    source("PATCH", "/plays/void", {"voided": True, "reason": "test"}).expect_status(200)
    source("POST", "/plays", json.dumps({"id": "x", "player": "x", "score": 1, "metadata": [1]}, indent=1).encode())
    exported = b"".join(export_plays(source.snapshot))
    assert not [cell for row in parse_rows([exported]) for cell in row[:3] + row[6:8] if cell.startswith(tuple("=+-@"))]
    assert not load(copy, exported).checked.reader.columns.ignored
    assert b"".join(export_plays(copy.snapshot)) == exported
    for query in ({"include": "metadata"}, {"of": "teams"}, {"segment": "land: g "}):
        entries = source.get("/entries", limit=99, **query)["entries"]
        assert entries and copy.get("/entries", limit=99, **query)["entries"] == entries


def test_facts_survive_an_export(api, load):
    source, copy = (api.create_board(scoring={"kills": 100, "deaths": -20}) for _ in range(2))
    source.record_play("a", None, facts={"kills": 1.5})
    load(copy, b"".join(export_plays(source.snapshot)))
    assert copy.get("/plays")["plays"] == source.get("/plays")["plays"]


def test_a_ranking_has_the_boards_columns(api):
    board = api.create_board(
        operator="ratio", decimals=2, tiebreaks=[{"name": "goals"}], tiers=[{"name": "=gold", "top": 1}]
    )
    board.record_play("a", -1, "2020-01-01T00:00:00Z", attempts=3, name="@home", tiebreaks={"goals": 2})
    assert parse_rows(export_ranking(select_ranking(board.snapshot))) == [
        ["rank", "player", "name", "score", "achieved_at", "goals", "attempts", "tier"],
        ["1", "a", "'@home", "-0.33", "2020-01-01T00:00:00Z", "2", "3", "'=gold"],
    ]


def test_export_reads_a_snapshot_from_request_time(api):
    board = api.create_board()
    board.record_play("a", 1)
    old = board.snapshot
    streams = export_ranking(select_ranking(old)), export_plays(old)
    board.record_play("b", 2)
    assert [len(parse_rows(stream)) for stream in streams] == [2, 2]
    board("PATCH", "", {"decimals": 1}).expect_status(200)
    with pytest.raises(StaleBoardError):
        export_plays(old)


def test_award_export_omits_hidden_players(api):
    board = api.create_board(periods=["year"], tiers=[{"name": "gold", "top": 3, "reward": {"gems": 5}}])
    board.record_plays([("a", 3), ("b", 2), ("=c", 1)], "2020-01-01T00:00:00Z")
    board("POST", "/awards/finalize", period="2020").expect_status(200)
    api("PATCH", "/players/b", {"hidden": True}).expect_status(200)
    assert [row[:6] for row in parse_rows(export_award_list(AwardList.objects.get()))[1:]] == [
        ["1", "a", "a", "3", "gold", '{"gems":5}'],
        ["3", "'=c", "'=c", "1", "gold", '{"gems":5}'],
    ]


@pytest.mark.parametrize(("reward", "cell"), [("500 gems", "500 gems"), ("=1+1", "'=1+1")])
def test_string_reward_is_not_json_encoded(api, reward, cell):
    board = api.create_board(periods=["year"], tiers=[{"name": "gold", "top": 3, "reward": reward}])
    board.record_plays([("a", 3)], "2020-01-01T00:00:00Z")
    board("POST", "/awards/finalize", period="2020").expect_status(200)
    assert parse_rows(export_award_list(AwardList.objects.get()))[1][5] == cell


def test_import_and_export_commands(api, tmp_path, capsys):
    def run_command(*arguments):
        call_command(*arguments)
        return capsys.readouterr().out

    board, path = api.create_board(teams=True, periods=["all", "year"]), tmp_path / "league.csv"
    path.write_text("Who,score,team,played_at,Note\na,2,red,03/04/2020,x\n")
    report = run_command("import_plays", board.slug, path, "--column", "player=Who", "--date-order", "dmy")
    assert "Ignored columns: Note." in report and "1 added" in report
    assert "1,red,red,2,2020-04-03T" in run_command("export_ranking", board.slug, "--period", "2020", "--of", "teams")
    number, *_, name = run_command("list_imports").splitlines()[1].split()
    assert name == "league.csv"
    run_command("undo_import", number)
    assert run_command("export_plays", board.slug).endswith(",true,,,,,\r\n")


def test_paused_export_closes_its_snapshot(api, monkeypatch):
    monkeypatch.setattr("rankings.features.exports.service.BATCH_SIZE", 2)
    monkeypatch.setattr("rankings.features.exports.spooling.READ_BYTES", 10)
    board = api.create_board()
    board.record_plays([(f"p{number}", 1) for number in range(9)])
    streams = export_ranking(select_ranking(board.snapshot)), export_plays(board.snapshot)
    first_chunks = [next(stream) for stream in streams]
    board.record_play("late", 1)

    def has_no_open_snapshot():
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                _, pages, copied = cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                return copied == pages
            cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'")
            return cursor.fetchone() == (0,)

    wait_until(has_no_open_snapshot)
    assert [
        len(parse_rows([first_chunk, *stream])) for first_chunk, stream in zip(first_chunks, streams, strict=True)
    ] == [10, 10]


def test_dropped_stream_stops_and_failed_stream_raises():
    stopped = threading.Event()

    def iter_forever():
        try:
            while not stopped.wait(0.001):
                yield b"row"
        finally:
            stopped.set()

    def iter_then_fail():
        yield b"header"
        raise OSError("No space left on device")

    spool_stream(iter_forever())
    assert stopped.wait(60)
    stream = spool_stream(iter_then_fail())
    assert next(stream) == b"header"
    with pytest.raises(OSError, match="No space"):
        next(stream)


@pytest.mark.django_db(transaction=True)
def test_sqlites_wal_shrinks_after_a_long_read():
    if connection.vendor != "sqlite":
        pytest.skip("runs on SQLite only")
    wal = Path(f"{connection.settings_dict['NAME']}-wal")
    with open_snapshot() as reader:
        reader.fetch_rows("SELECT 1 FROM rankings_board")
        JournalEntry.objects.create(id=1, written_at=0, changes=bytes(20 * 2**20))
    assert wal.stat().st_size > 20 * 2**20
    for number in (2, 3):
        JournalEntry.objects.create(id=number, written_at=0, changes=b"")
    assert wal.stat().st_size <= 16 * 2**20
