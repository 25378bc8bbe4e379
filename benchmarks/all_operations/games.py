"""A game with no server: its tokens, runs and replays, and the review of its plays."""

import base64
import re

from benchmarks.all_operations.timings import BOARD, TIED_PLAYER

REPLAY = base64.b64encode(bytes(range(256)) * 100).decode()
QUEUE = "/admin/rankings/heldplay/"


def _create_guest(timings):
    headers = {"Authorization": ""}
    return timings.measure_request(
        "token", "POST", "/api/v1/tokens", "(guest)", json={"name": "旅人"}, headers=headers
    ).json()


def measure_tokens(timings):
    api, guest = timings.measure_api, _create_guest(timings)
    token = guest["token"]
    run = api("POST", f"{BOARD}/runs", token=token).json()
    api("POST", f"{BOARD}/plays", {"id": run["id"], "score": 10**9, "replay": REPLAY}, token)
    for path in ("/me", f"{BOARD}/league/{guest['player']}", f"{BOARD}/replays/{guest['player']}"):
        api("GET", path, token=token)
    api("PATCH", "/me", {"name": "風来坊"}, token)
    api("DELETE", "/me", token=token)

    token = api("POST", "/tokens", {"player": TIED_PLAYER}).json()["token"]
    award, *_ = api("GET", "/awards", token=token).json()["awards"]
    api("POST", f"/awards/{award['id']}/claim", {"claim_id": "timing"}, token)
    api("DELETE", f"/tokens?player={TIED_PLAYER}")


def measure_review(timings, admin):
    """Sends four plays that are held, and reviews two by API and two in the admin. Requires `review_top`."""
    api = timings.measure_api
    best = timings.instance.call_api("GET", f"{BOARD}/entries?limit=1")["entries"][0]["score"]
    for _ in range(4):
        api(
            "POST",
            f"{BOARD}/plays",
            {"id": "high", "score": best + 1, "replay": REPLAY},
            _create_guest(timings)["token"],
        )
    approved, rejected, *_ = api("GET", f"{BOARD}/plays?held=true").json()["plays"]
    api("GET", f"{BOARD}/play-replays/{approved['id']}")
    api("PATCH", f"{BOARD}/plays/{approved['id']}", {"held": False})
    api("PATCH", f"{BOARD}/plays/{rejected['id']}", {"voided": True})
    first, second, *_ = dict.fromkeys(re.findall(rf"{QUEUE}(\d+)/", admin.get(QUEUE).text))
    admin.get(f"{QUEUE}{first}/replay/")
    admin.post(f"{QUEUE}{first}/approve/")
    admin.post(f"{QUEUE}{second}/reject/")
