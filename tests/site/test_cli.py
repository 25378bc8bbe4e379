import os
import sys

import pytest
from django.db import OperationalError

from leaderboard_site import cli
from rankings.rules.problems import Invalid


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["banzuke", *arguments])
        monkeypatch.setattr(os, "environ", os.environ.copy())
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return raised.value.code, capsys.readouterr().err

    return run_cli


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (Invalid("score", "is not a number"), 1, "score: is not a number"),
        (
            OperationalError("no reply from\n  postgresql://me:secret@db"),
            1,
            "The database is unavailable: no reply from postgresql://me:***@db",
        ),
        (OSError(28, "No space left on device"), 1, "[Errno 28] No space left on device"),
        (BrokenPipeError(), 141, "The output was closed before the end."),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_an_expected_failure_is_one_line(run_cli, monkeypatch, error, status, line):
    monkeypatch.setattr(cli, "failure", error, raising=False)
    script = "from leaderboard_site import cli; raise cli.failure"
    assert run_cli("shell", "--no-imports", "-c", script) == (status, f"{line}\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--port", "70000"], "--port must be"), (["--workers", "0"], "--workers must be")],
)
def test_serve_rejects_invalid_options(run_cli, arguments, words):
    status, message = run_cli("serve", *arguments)
    assert status == 1
    assert words in message


@pytest.mark.usefixtures("sqlite_only")
def test_a_bad_variable_is_one_line_without_its_password(new_stack):
    result = new_stack(DATABASE_URL="postgresql://me:pass/word@localhost/db").run("verify", check=False)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith("DATABASE_URL must look like")
    assert "pass/word" not in line
