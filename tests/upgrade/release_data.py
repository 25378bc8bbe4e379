"""Test data that every release can store, for the `fill_*.py` scripts. It is imported with a release's code."""

# ruff: noqa: E402

import io
import json
from contextlib import redirect_stdout
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import django
import httpx

django.setup()

from django.apps import apps
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command
from django.test import Client

import rankings
from leaderboard_site.wsgi import application
from players.models import ApiKey
from rankings.models import Board, ViewToken

JANUARY = "2024-01-03T12:00:00Z"
TIERS = [{"name": "Gold", "top": 1, "reward": {"gems": 500}}, {"name": "Silver", "top": 3, "reward": "A hat"}]
FILES = {
    "kept.csv": "id,player,score\nk1,ana,10\nk2,ben,20\n",
    "undone.csv": "id,player,score\nu1,cy,300\n",
    "replaced.csv": "player,score,played_at\ndee,1,2024-01-02\neli,2,2024-01-02\n",
    "interrupted.csv": "id,player,score\n" + "".join(f"i{n},p{n},{n}\n" for n in range(1, 13)),
    "waiting.csv": "id,player,score\nw1,ana,7\n",
}

http = httpx.Client(transport=httpx.WSGITransport(application), base_url="http://localhost")
numbers = count(1)
keys = {}


def call_api(method, path, body=None, key=None):
    reply = http.request(
        method, f"/api/v1{path}", json=body, headers={"Authorization": f"Bearer {key or keys['admin']}"}
    )
    assert reply.is_success, f"{method} {path}: {reply.text}"
    return reply


def create_board(slug, **rules):
    call_api("POST", "/boards", {"slug": slug, **rules})


def send_play(slug, player, score, played_at=None, **extra_fields):
    body = {"id": f"old-{next(numbers)}", "player": player, "score": score, "played_at": played_at} | extra_fields
    call_api("POST", f"/boards/{slug}/plays", body)


def create_season(slug, boards, starts_at, ends_at, **extra_fields):
    call_api(
        "POST", "/seasons", {"slug": slug, "boards": boards, "starts_at": starts_at, "ends_at": ends_at} | extra_fields
    )


def run_command(*arguments):
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    with redirect_stdout(output):
        call_command(*arguments, skip_checks=True)
    output.seek(0)
    return output.read()


def add_boards():
    create_board(
        "arena",
        name="番付 Arena",
        public=True,
        periods=["all", "day", "week", "month", "year"],
        timezone="Asia/Tokyo",
        day_starts_at="04:00",
        segments=["country"],
        teams=True,
        tiers=TIERS,
        finalize_after=None,
    )
    for number, player in enumerate(["ana", "ben", "cy", "dee", "cheat", "gone"] * 2):
        team = {"team": f"team-{number % 2}", "team_name": f"Team {number % 2}"}
        details = {"segments": {"country": ["JP", "FR", "BR"][number % 3]}}
        at = JANUARY if number < 6 else "2024-01-10T12:00:00Z"
        send_play(
            "arena", player, 100 - number * 5, at, name=player.title(), metadata={"level": number}, **team, **details
        )
    send_play("arena", "ana", 3, id="retried", segments={"country": "JP"}, team="team-0")
    create_season("winter", ["arena"], "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z", tiers=TIERS[:1])
    create_season("long", ["arena"], "2024-02-01T00:00:00Z", "2900-01-01T00:00:00Z")
    call_api(
        "POST", "/boards/arena/merges", {"slug": "form", "period": "week", "weights": [1, 0.5], "until": "2024-W02"}
    )

    create_board("trial", operator="best", order="low", decimals=3, display="duration", ties="shared", keep_top=2)
    for player, time in [("ana", 83.04), ("ben", 83.04), ("cy", 90.5), ("さくら", 99), ("ana", 84)]:
        send_play("trial", player, time)
    create_board("rate", operator="ratio", decimals=2, min_attempts=2, ties="dense")
    for player, wins, games in [("ana", 2, 3), ("ben", 1, 1), ("cy", 4, 6)]:
        send_play("rate", player, wins, attempts=games)
    create_board(
        "facts", operator="last", scoring={"kills": 100, "deaths": -20}, tiebreaks=[{"name": "laps", "order": "low"}]
    )
    for player, laps in [("ana", 9), ("ben", 8)]:
        send_play("facts", player, None, facts={"kills": 3, "deaths": 1}, tiebreaks={"laps": laps})


def moderate_players():
    call_api("POST", "/boards/arena/awards/finalize?period=2024-W01")
    call_api("PATCH", "/boards/arena/plays/old-1", {"voided": True, "reason": "A glitch"})
    call_api("PATCH", "/boards/arena/plays/old-3", {"score": 500, "reason": "Misread"})
    call_api("PATCH", "/players/cheat", {"hidden": True})
    call_api("PATCH", "/players/dee", {"name": "Dee Renamed"})
    call_api("DELETE", "/players/gone")
    for period in ("2024-W01", "season:winter"):
        call_api("POST", f"/boards/arena/awards/finalize?period={period}")


def import_files():
    create_board("files")
    for name, content in FILES.items():
        Path(name).write_text(content)
    for name in ("kept.csv", "undone.csv", "replaced.csv"):
        run_command("import_plays", "files", name)
    run_command("undo_import", "2")
    Path("replaced.csv").write_text(FILES["replaced.csv"].replace("eli,2", "eli,4"))
    run_command("import_plays", "files", "replaced.csv", "--replace")


def add_access(access, revoke_keys):
    """Creates keys, view tokens and admin sessions. `access` is the release's module for keys and view tokens."""
    arena, trial = Board.objects.get(slug="arena"), Board.objects.get(slug="trial")
    keys["tied"] = access.create_key("tied", "write", [arena], rate_limit=1000)[1]
    keys["read"] = access.create_key("read", "read", expires_at=datetime(2900, 1, 1, tzinfo=UTC))[1]
    keys["expired"] = access.create_key("expired", "read", expires_at=datetime(2020, 1, 1, tzinfo=UTC))[1]
    keys["revoked"] = access.create_key("revoked", "admin")[1]
    revoke_keys(ApiKey.objects.filter(name="revoked"))
    tokens = {name: access.create_view_token(trial, name)[1] for name in ("valid", "revoked")}
    access.revoke_view_tokens(ViewToken.objects.filter(name="revoked"))

    Group.objects.create(name="own").permissions.set(Permission.objects.filter(codename="view_webhook"))
    sessions, permissions = {}, {}
    for group in Group.objects.all():
        user = User.objects.create_user(group.name, is_staff=True)
        user.groups.add(group)
        browser = Client()
        browser.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        sessions[group.name] = browser.cookies["sessionid"].value
        permissions[group.name] = sorted(user.get_all_permissions())
    return {"view_tokens": tokens, "sessions": sessions, "permissions": permissions}


def prepare_unfinished_work():
    for slug in ("halted", "uploads", "refolding", "deleted"):
        create_board(slug, periods=["all"])
    for number in range(20):
        send_play("refolding", f"r{number % 10}", number)
    send_play("deleted", "ana", 1)
    create_board("closing", tiers=TIERS, finalize_after=0, periods=["all"])
    create_season("closing", ["closing"], (datetime.now(UTC) - timedelta(hours=1)).isoformat(), "2900-01-01T00:00:00Z")
    send_play("closing", "ben", 9)


def list_read_paths(*extra_boards):
    paths = [
        *(f"arena/entries?period={period}" for period in ("all", "2024-01-03", "2024-W01", "2024-01", "2024")),
        *(f"arena/entries?period={period}" for period in ("season:winter", "season:long", "merge:form")),
        *(f"arena/entries?{query}" for query in ("segment=country:JP", "of=teams", "include=metadata")),
        *("arena/players/ben?around=1", "arena/rank?score=150", "arena/borders", "arena/periods", "arena/merges"),
        *(f"arena/awards?period={period}" for period in ("2024-W01", "2024-W02", "season:winter")),
        "trial/players/cy",
    ]
    for slug in ("arena", "trial", "rate", "facts", "files", "halted", *extra_boards):
        paths += [slug, f"{slug}/entries?period=all&limit=100", f"{slug}/plays?limit=100"]
    players = [f"/player-data/{player}" for player in ("cy", "dee", "cheat")]
    others = ["/players/ana?board=arena&board=trial", "/seasons", "/moderation", "/webhooks"]
    return [*(f"/boards/{path}" for path in paths), *players, *others]


def print_report(paths, **extra_fields):
    """Prints, as JSON, the secrets that the release issued and what its API and commands return."""
    commands = ["list_imports", "export_plays arena", "export_plays files", "export_ranking trial"]
    report = {
        "code": rankings.__file__,
        "keys": keys,
        "replies": {path: call_api("GET", path).json() for path in paths},
        "outputs": {line: run_command(*line.split()) for line in commands},
        "empty_tables": [
            model.__name__
            for app in ("players", "rankings")
            for model in apps.get_app_config(app).get_models()
            if not model._base_manager.exists()
        ],
    }
    print(json.dumps(report | extra_fields))
