"""The management commands. Input files have a fixed size, so only the board's size varies."""

import shutil

import psycopg

from benchmarks.population import get_japanese_name, get_player_uuid

ROWS = 1000


def build_csv(tag, first_score):
    """Returns a CSV of ROWS plays. `first_score` changes only the first row."""
    scores = [first_score, *range(1, ROWS)]
    lines = (f"{tag}-{n},{get_player_uuid(n)},{get_japanese_name(n)},{score}\n" for n, score in enumerate(scores))
    return "id,player,name,score\n" + "".join(lines)


def measure_commands(timings):
    command, directory = timings.measure_command, timings.instance.directory
    path = directory / f"{timings.tag}.csv"
    command("create_key", timings.tag, "--scope", "read")
    path.write_text(build_csv(f"file-{timings.tag}", 0), encoding="utf-8")
    command("import_plays", "wide", path, "--dry-run")
    command("import_plays", "wide", path)
    path.write_text(build_csv(f"file-{timings.tag}", 1), encoding="utf-8")
    command("import_plays", "wide", path, "--replace")
    _, latest, *_ = command("list_imports", "wide").splitlines()
    command("undo_import", latest.split()[0])
    command("export_ranking", "wide")
    command("export_plays", "wide")
    command("export_plays", "ladder")
    if "DATABASE_URL" not in timings.instance.environment:
        command("backup", directory / "backup")
        shutil.rmtree(directory / "backup", ignore_errors=True)


def measure_copy(timings, postgres):
    """Stops the install, and copies it into a new database."""
    timings.instance.stop()
    name = f"copy_{timings.tag}"
    timings.measure_command("copy_to", postgres.ensure_database(name))
    with psycopg.connect(postgres.get_url(), autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name}")
