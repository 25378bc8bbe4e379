"""The public pages, the scorekeeper's and the admin."""

import html
import re
import secrets

from benchmarks.all_operations.api import VIEWS
from benchmarks.all_operations.commands import ROWS, build_csv
from benchmarks.all_operations.timings import BOARD, HEAVY_PLAYER, TIED_PLAYER

# A common name, a unique name, an id, an id prefix, one character, and a text with no match.
SEARCHES = ["佐藤", "さくら77", TIED_PLAYER, TIED_PLAYER[:6], "蓮", "zzzz"]
ADMIN = "/admin/rankings"


class Admin:
    """A superuser's browser."""

    def __init__(self, timings, inventory):
        self.timings, self.csrf = timings, secrets.token_hex(16)
        cookies = inventory["cookies"] | {inventory["csrf_cookie"]: self.csrf}
        self.headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}

    def get(self, path):
        return self.timings.measure_request("admin", "GET", path, headers=self.headers)

    def post(self, path, data=None, files=None):
        headers = self.headers | {"X-CSRFToken": self.csrf}
        return self.timings.measure_request("admin", "POST", path, headers=headers, data=data, files=files)


def measure_pages(timings, admin, inventory):
    for path in [
        *inventory["pages"],
        *_iter_public_paths(timings.instance),
        *_iter_admin_paths(timings.instance, inventory),
    ]:
        if path.startswith("/admin/"):
            admin.get(path)
        else:
            timings.measure_request("page", "GET", path)


def _iter_public_paths(instance):
    past = f"period={instance.manifest['past']}"
    for query in (*VIEWS[1:], past, f"rank={instance.players // 2}"):
        yield f"{BOARD}/?{query}"
    for search_text in SEARCHES:
        yield from (
            f"{BOARD}/?q={search_text}",
            f"{BOARD}/?{VIEWS[2]}&q={search_text}",
            f"{BOARD}/league?q={search_text}",
        )
    yield from (f"{BOARD}/players/{TIED_PLAYER}", f"{BOARD}/players/team-0?of=teams", f"{BOARD}/?of=teams&q=ギルド1")
    yield from ("/boards/ladder/", f"/boards/ladder/players/{TIED_PLAYER}", f"/boards/counted/players/{HEAVY_PLAYER}")


def _iter_admin_paths(instance, inventory):
    for model in ("play", "awardlist", "import"):
        yield f"{ADMIN}/{model}/?board=wide"
    yield from (f"{ADMIN}/play/?player={HEAVY_PLAYER}", f"{ADMIN}/play/?board=ladder", f"{ADMIN}/play/?q=seed-7")
    yield "/admin/players/player/?state=hidden"
    ranking = f"{ADMIN}/board/{inventory['board']}/ranking/"
    yield f"{ranking}?start={instance.players // 2}"
    for search_text in SEARCHES:
        yield from (f"{ranking}?find={search_text}", f"/admin/players/player/?q={search_text}")
        yield from (f"{suggestion_path}&q={search_text}" for suggestion_path in inventory["suggestion_paths"])


def measure_upload(timings, admin, inventory):
    file = (f"upload-{timings.tag}.csv", build_csv(f"upload-{timings.tag}", 0).encode())
    preview = admin.post(f"{ADMIN}/import/add/", {"board": inventory["board"]}, {"file": file}).headers["Location"]
    options = html.unescape(re.search(r'name="previewed_options" value="([^"]*)"', admin.get(preview).text)[1])
    progress = admin.post(preview, {"start": "1", "previewed_options": options}).headers["Location"]
    http = timings.instance.http
    timings.measure_until(
        f"upload of {ROWS:,} rows", lambda: ">Done<" in http.get(progress, headers=admin.headers).text
    )
    admin.get(progress.replace("/change/", "/undo/"))
