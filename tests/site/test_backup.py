import io
import os
import sqlite3
import stat
import subprocess

import psycopg
import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection

from rankings.features.demo.service import create_demo
from rankings.models import Board, Play

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ranking(capfd):
    create_demo()
    call_command("export_ranking", "demo")
    lines = capfd.readouterr().out.splitlines()
    assert len(lines) > 100
    return lines


def assert_restored(stack, ranking):
    assert stack.run("export_ranking", "demo").stdout.splitlines() == ranking
    stack.run("verify")


@pytest.mark.usefixtures("sqlite_only")
def test_a_backup_taken_during_a_write_is_a_valid_data_directory(ranking, new_stack, tmp_path):
    writer = sqlite3.connect(connection.settings_dict["NAME"])
    writer.execute("DELETE FROM rankings_play")
    call_command("backup", tmp_path / "copy", stdout=(report := io.StringIO()))
    writer.close()
    assert f"It holds {Board.objects.count()} boards, 200 players, {Play.objects.count():,} plays." in report.getvalue()

    assert (tmp_path / "copy/secret_key").read_text() == settings.SECRET_KEY
    assert stat.S_IMODE((tmp_path / "copy").stat().st_mode) == 0o700
    assert_restored(new_stack(BANZUKE_HOME=tmp_path / "copy"), ranking)
    with pytest.raises(CommandError, match="already exists"):
        call_command("backup", tmp_path / "copy")


def test_the_documented_postgres_dump_restores(postgres_server, ranking, new_stack, tmp_path):
    with pytest.raises(CommandError, match="pg_dump"):
        call_command("backup", tmp_path / "copy")
    programs, dump, url = postgres_server.programs, tmp_path / "banzuke.dump", postgres_server.create_database()
    subprocess.run([programs / "pg_dump", "-Fc", "-f", dump, os.environ["DATABASE_URL"]], check=True)
    subprocess.run([programs / "pg_restore", "--no-owner", "--single-transaction", "-d", url, dump], check=True)
    assert_restored(new_stack(DATABASE_URL=url), ranking)


@pytest.mark.parametrize("command", [["backup", "copy"], ["verify"], ["export_plays", "demo"]])
def test_without_an_install_a_command_fails_and_creates_nothing(new_stack, new_database_url, command):
    url = new_database_url()
    stack = new_stack(BANZUKE_HOME="", DATABASE_URL=url)
    result = stack.run(*command, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "There is no install in" in result.stderr
    assert list(stack.directory.iterdir()) == []
    if url:
        with psycopg.connect(url) as session:
            assert session.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount == 0


@pytest.mark.usefixtures("sqlite_only")
def test_help_creates_no_data_directory_and_an_empty_database_is_no_install(new_stack):
    stack = new_stack()
    assert "directory" in stack.run("backup", "--help").stdout
    assert not stack.home.exists()
    stack.run("showmigrations")
    assert "no install" in stack.run("backup", "copy", check=False).stderr
