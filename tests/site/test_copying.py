"""`copy_to`, from this run's database to a PostgreSQL."""

import io
import os

import psycopg
import pytest
from django.contrib.auth.models import Group, User
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection

from leaderboard_site.copying import copy_install
from rankings.engine.sql import copying
from rankings.features.demo.service import create_demo
from rankings.models import Board, Play
from tests.isolation import POSTGRES
from tests.servers import PostgresServer, find_free_port

SPECIAL_CHARACTERS = 'tab\t "quote" \\N back\\slash 山田 🎌'


@pytest.fixture(scope="module")
def postgres(pytestconfig):
    if POSTGRES in pytestconfig.stash:
        yield pytestconfig.stash[POSTGRES]
        return
    try:
        server = PostgresServer(fsync="off")
    except RuntimeError as error:
        pytest.skip(str(error))
    with server:
        yield server


def execute_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as session:
        cursor = session.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_every_table_and_kind_of_field_is_covered(db):
    tables = copying.list_tables()
    assert set(connection.introspection.table_names()) == {table.name for table in tables} | {"django_migrations"}
    portable_kinds = (
        "AutoField",
        "IntegerField",
        "BooleanField",
        "BinaryField",
        "FloatField",
        "CharField",
        "SlugField",
    )
    portable_kinds += ("TextField", "ForeignKey", "OneToOneField")
    kinds = {kind for table in tables for kind in table.field_types.values() if not kind.endswith(portable_kinds)}
    assert kinds <= copying._NORMALIZERS.keys()


@pytest.mark.slow
def test_a_copied_install_serves_the_same_data_and_accepts_writes(api, client, postgres, new_stack):
    create_demo()
    reward = {"z": 1e22, "a": [0.1, None, SPECIAL_CHARACTERS]}
    board = api.create_board(periods=["year"], tiers=[{"name": "gold", "top": 1, "reward": reward}])
    board.record_play("ana", -1, "2020-01-01T00:00:00Z", name="山田 \\N", metadata={"note": SPECIAL_CHARACTERS})
    board("POST", "/awards/finalize", period="2020").expect_status(200)
    User.objects.create_superuser("root", password="right").groups.add(Group.objects.create(name=SPECIAL_CHARACTERS))
    for password in ("wrong", "right"):
        client.post("/admin/login/", {"username": "root", "password": password}, REMOTE_ADDR="2001:db8::1")
    deleted = Board.objects.create(slug="deleted", name="Deleted").pk
    Board.objects.filter(pk=deleted).delete()

    url, report, progress = postgres.create_database(), io.StringIO(), io.StringIO()
    call_command("copy_to", url, stdout=report, stderr=progress)
    assert f"{Play.objects.count():,} are plays" in report.getvalue()
    assert "Verifying" in progress.getvalue()

    target_stack = new_stack("--role", "web", DATABASE_URL=url, REDIS_URL=os.environ["REDIS_URL"]).start()
    target_stack.http.headers = key = {"Authorization": f"Bearer {api.key}"}
    paths = ["/demo-guilds/entries?of=teams", "/demo-league/league/demo-1"]
    for path in (*paths, f"/{board.slug}/plays", f"/{board.slug}/awards?period=2020"):
        before = api.client.get(f"/api/v1/boards{path}", headers=key).raise_for_status()
        assert target_stack.http.get(f"/api/v1/boards{path}").json() == before.json()
    assert target_stack.http.post("/api/v1/boards", json={"slug": "new"}).status_code == 201
    assert execute_sql(url, "SELECT id FROM rankings_board WHERE slug = 'new'")[0][0] > deleted
    assert (
        target_stack.http.post("/api/v1/boards/demo/plays", json={"id": "n", "player": "n", "score": 1}).status_code
        == 201
    )
    target_stack.run("verify")
    with pytest.raises(CommandError, match="not empty"):
        call_command("copy_to", url)


@pytest.mark.slow
def test_a_failed_copy_commits_nothing_and_can_be_retried(api, postgres):
    board, url = api.create_board(), postgres.create_database()
    board.record_play("ana", 1)
    pending_plays = [("bo", 2)]

    def record_play_during_copy(step, *_):
        if step == "verifying" and pending_plays:
            board.record_play(*pending_plays.pop())

    with pytest.raises(CommandError, match=r"source changed meanwhile .*rankings_play"):
        copy_install(url, record_play_during_copy)
    assert execute_sql(url, "SELECT count(*) FROM rankings_play") == [(0,)]
    indexes = "SELECT indexdef FROM pg_indexes UNION ALL SELECT conname FROM pg_constraint ORDER BY 1"
    expected_indexes = execute_sql(url, indexes)

    execute_sql(
        url, "CREATE FUNCTION bend() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.score = 7; RETURN NEW; END'"
    )
    execute_sql(url, "CREATE TRIGGER bend BEFORE INSERT ON rankings_play FOR EACH ROW EXECUTE FUNCTION bend()")
    with pytest.raises(CommandError, match="rankings_play differs"):
        copy_install(url, record_play_during_copy)

    execute_sql(url, "DROP FUNCTION bend CASCADE")
    copy_install(url, record_play_during_copy)
    assert execute_sql(url, "SELECT player_id, score FROM rankings_play ORDER BY id") == [("ana", 1), ("bo", 2)]
    assert execute_sql(url, indexes) == expected_indexes


@pytest.mark.slow
def test_an_invalid_target_is_rejected_and_unchanged(engine, postgres):
    url = postgres.create_database()
    execute_sql(url, "CREATE TABLE invoices (id int)")
    execute_sql(url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    for target, expected_message in [
        (url, "invoices"),
        (postgres.get_url("latin"), "LATIN1"),
        (f"postgresql://me:secret@127.0.0.1:{find_free_port()}/db", "target is unavailable"),
        ("other.sqlite3", "must look like postgresql://"),
    ]:
        with pytest.raises((CommandError, ImproperlyConfigured), match=expected_message):
            call_command("copy_to", target)
    assert execute_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("invoices",)]
