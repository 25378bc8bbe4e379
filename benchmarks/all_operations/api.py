"""The API, as a game's server or an admin's program calls it."""

from datetime import datetime

from benchmarks.all_operations.timings import BOARD, HEAVY_PLAYER, TIED_PLAYER
from benchmarks.population import get_japanese_name, get_player_uuid

VIEWS = ["", "period=week", "period=week&segment=country:JP", "of=teams"]
LEAGUE = {"period": "week"}
LADDER, SMALL = "/boards/ladder", "/boards/small-0"


def build_play(timings, name, player):
    return {"id": f"{timings.tag}-{name}", "player": player, "score": 1}


def create_objects(timings):
    """Creates one object of each kind for the endpoints and the admin. Returns {kind: path}, for deletion."""
    api, tag, past = timings.measure_api, timings.tag, timings.instance.manifest["past"]
    api("POST", "/boards", {"slug": f"new-{tag}"})
    times = {"starts_at": "2020-01-01T00:00:00Z", "ends_at": "2020-02-01T00:00:00Z"}
    api("POST", "/seasons", {"slug": tag, "boards": [f"new-{tag}"]} | times)
    # A merge of the large board would be recomputed repeatedly during the other timings. `reach` times one.
    api("POST", f"{SMALL}/merges", {"slug": tag, "period": "week", "weights": [1, 0.5, 0.25]})
    api("POST", f"{BOARD}/awards/finalize?period={past}")
    api("PATCH", BOARD, {"league": LEAGUE, "client_plays": {"allow": ["claims"]}, "keep_replays": 10})
    seated = [build_play(timings, f"seat-{number}", get_player_uuid(number)) for number in range(100)]
    api("POST", f"{BOARD}/plays", seated)
    # It is never active, so nothing is sent.
    fields = {"url": "https://hooks.invalid/", "events": ["period.ended"], "active": False}
    webhook = api("POST", "/webhooks", fields).json()["id"]
    paths = {"merge": f"{SMALL}/merges/{tag}", "season": f"/seasons/{tag}", "webhook": f"/webhooks/{webhook}"}
    return paths | {"board": f"/boards/new-{tag}"}


def measure_reads(timings, created_paths):
    instance = timings.instance
    past = f"period={instance.manifest['past']}"
    friends = "&".join(f"player={get_player_uuid(number)}" for number in range(200))
    boards = "&".join(f"board={slug}" for slug in list(instance.manifest["boards"])[:100])
    paths = [f"{BOARD}/entries?limit=100&{view}" for view in (*VIEWS, past, "include=metadata")]
    paths += [f"{BOARD}/players/{HEAVY_PLAYER}?around=100&{view}" for view in (*VIEWS[:3], past)]
    for board, players in ((BOARD, instance.players), ("/boards/ratio", instance.players // 10)):
        paths += [f"{board}/entries?limit=1000&offset={players // 2}", f"{board}/entries?{friends}"]
        paths += [f"{board}/players/{TIED_PLAYER}?around=5", f"{board}/rank?score=500000"]
    paths += [
        f"{BOARD}/{suffix}" for suffix in ("borders", "periods", "history", "teams/team-0", f"league/{HEAVY_PLAYER}")
    ]
    paths += [
        f"{BOARD}/plays{suffix}"
        for suffix in ("", f"?player={HEAVY_PLAYER}", f"?player={TIED_PLAYER}", "?held=true", "/seed-0")
    ]
    paths += [
        BOARD,
        f"{SMALL}/merges",
        "/boards?limit=1000",
        "/seasons",
        "/webhooks",
        "/schema",
        *created_paths.values(),
    ]
    paths += [f"/players/{HEAVY_PLAYER}?{boards}", f"/player-data/{HEAVY_PLAYER}", f"/player-data/{TIED_PLAYER}"]
    for path in paths:
        timings.measure_api("GET", path)
    for query in ("limit=10", f"player={TIED_PLAYER}&around=2"):
        timings.measure_first_event(f"{BOARD}/stream?{query}")


def measure_awards(timings):
    api, awards = timings.measure_api, f"{BOARD}/awards?period={timings.instance.manifest['past']}"
    for query in (f"player={TIED_PLAYER}", f"offset={timings.instance.players // 4}", "of=teams", "segment=country"):
        api("GET", f"{awards}&{query}")
    cursor = api("GET", f"{awards}&limit=50").json()["next_cursor"]
    api("GET", f"{awards}&limit=1000&cursor={cursor}")
    api("GET", "/awards?team=team-0")
    api("GET", f"/awards?player={TIED_PLAYER}&claimed=false")
    award, *_ = api("GET", f"/awards?player={TIED_PLAYER}").json()["awards"]
    api("POST", f"/awards/{award['id']}/claim", {"claim_id": "timing"})
    # A late play at rank 1 changes every award, so there is a second revision to finalize.
    past = timings.instance.manifest["past"]
    monday = datetime.strptime(f"{past}-1 +0000", "%G-W%V-%u %z")
    late = {"score": 10**7, "played_at": monday.isoformat()}
    api("POST", f"{BOARD}/plays", build_play(timings, "past", timings.tag) | late)
    api("POST", f"{BOARD}/awards/finalize?period={past}")


def measure_writes(timings, created_paths):
    api, tag, plays = timings.measure_api, timings.tag, f"{BOARD}/plays"

    def build_team_play(name, player):
        return build_play(timings, name, player) | {"team": "team-0", "segments": {"country": "JP"}}

    api("POST", plays, build_team_play("one", HEAVY_PLAYER))
    api("POST", f"{plays}?include=movement", build_team_play("moving", TIED_PLAYER))
    api("POST", plays, {"played_at": "2024-01-01T00:00:00Z"} | build_team_play("late", HEAVY_PLAYER))
    api(
        "POST",
        plays,
        [build_team_play(number, get_player_uuid(number % timings.instance.players)) for number in range(1000)],
    )
    api("POST", "/boards/counted/plays", build_play(timings, "counted", HEAVY_PLAYER) | {"score": 4})
    api("PATCH", f"/boards/counted/plays/{tag}-counted", {"voided": True, "reason": "timing"})
    api(
        "POST",
        "/plays",
        [build_play(timings, "bundle", TIED_PLAYER) | {"board": slug} for slug in ("wide", "ratio", "counted")],
    )
    for change in ({"voided": True}, {"voided": False}, {"score": 2}):
        api("PATCH", f"{plays}/{tag}-one", change | {"reason": "timing"})
    api("PATCH", f"{plays}/{tag}-moving", {"voided": True, "reason": "timing"})
    api("POST", f"{BOARD}/voids", {"player": HEAVY_PLAYER, "period": "2024-W01", "reason": "timing"})
    api("PATCH", BOARD, {"name": f"番付 {tag}"})
    api("PATCH", created_paths["season"], {"name": "冬"})
    api("POST", f"{created_paths['season']}/close")
    api("PATCH", created_paths["webhook"], {"events": ["season.started"]})
    api("PATCH", created_paths["merge"], {"weights": [1, 1]})
    api("POST", f"{created_paths['merge']}/refresh")


def measure_players(timings):
    api, instance = timings.measure_api, timings.instance
    for player in (HEAVY_PLAYER, TIED_PLAYER):
        for change in ({"hidden": True}, {"hidden": False}, {"name": f"{get_japanese_name(0)} {timings.tag}"}):
            api("PATCH", f"/players/{player}", change)
    # These three played in the past week, so each has an award. With `--keep`, the next run finds others at these
    # ranks.
    entries = instance.call_api("GET", f"{BOARD}/entries?period={instance.manifest['past']}&offset=20&limit=3")[
        "entries"
    ]
    erased_player, guest, account = (entry["player"] for entry in entries)
    api("DELETE", f"/players/{erased_player}")
    api("POST", "/player-merges", {"player": guest, "into": account})
    for path in ("/players?hidden=true", "/moderation", f"/moderation?player={HEAVY_PLAYER}"):
        api("GET", path)


def measure_matches(timings):
    api, tag, matches = timings.measure_api, timings.tag, f"{LADDER}/matches"

    def build_match(name, *players):
        sides = [{"players": [player], "place": place} for place, player in enumerate(players, 1)]
        return {"id": f"{tag}-{name}", "sides": sides}

    api("POST", matches, build_match("one", HEAVY_PLAYER, TIED_PLAYER))
    api(
        "PATCH",
        f"{matches}/{tag}-one",
        {"sides": build_match("one", TIED_PLAYER, HEAVY_PLAYER)["sides"], "reason": "timing"},
    )
    api(
        "POST",
        matches,
        [build_match(number, get_player_uuid(number), get_player_uuid(number + 1)) for number in range(100)],
    )
    for suffix in (
        "matches",
        f"matches?player={HEAVY_PLAYER}",
        f"matches?player={TIED_PLAYER}",
        "matches/seed-0",
        "entries?limit=100",
    ):
        api("GET", f"{LADDER}/{suffix}")
    first = f"{matches}/seed-0"
    change = {"voided": not timings.instance.call_api("GET", first)["voided"], "reason": "timing"}
    api("PATCH", first, change)
    # The PATCH is idempotent, and its `pending` shows whether the recomputation is still running.
    timings.measure_until(
        "recomputation of ladder", lambda: not timings.instance.call_api("PATCH", first, change).get("pending")
    )
