import re
import time
from itertools import product

import pytest
import time_machine
from django.contrib.auth.models import Permission

from rankings.auth import keys
from rankings.engine.sql import outages
from rankings.models import Board, ViewToken

PAGES = ["", "archive", "embed", "tv", "players/ana", "standing?player=ana"]


@pytest.fixture
def private(api):
    board = api.create_board()
    board.record_play("ana", 1)
    board.url = f"/boards/{board.slug}/"
    board.token = keys.create_view_token(Board.objects.get(slug=board.slug), "lobby")[1]
    return board


@time_machine.travel("2030-01-01T00:00:00Z")
def test_a_poll_is_a_304_until_a_play_arrives(public, get_page):
    board = public(2)
    first = get_page(board.url)
    assert "s-maxage=1" in first.headers["Cache-Control"]
    assert "Set-Cookie" not in first.headers and "Cookie" not in first.headers["Vary"]
    conditional_headers = {"If-None-Match": first.headers["ETag"]}
    assert "s-maxage=1" in get_page(board.url, 304, conditional_headers).headers["Cache-Control"]
    get_page(board.url, 200, conditional_headers | {"Accept-Language": "ja"})
    board.record_play("p2", 100)
    assert get_page(board.url, 200, conditional_headers).players == ["p2", "p1"]


def test_a_poll_names_its_language_and_keeps_it_out_of_the_links(public, get_page):
    board = public(2)
    page = get_page(board.url, headers={"Accept-Language": "ja"})
    assert 'data-poll="?live=ja"' in page.html
    assert get_page(board.url, live="ja").html == page.html


def test_every_page_has_a_strict_csp_and_only_the_embed_is_framable(public, get_page):
    board = public()
    board.record_play("ana", 1, name="<script>alert(1)</script>")
    for path in ["/", *(board.url + page for page in PAGES)]:
        page = get_page(path)
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert not re.search(r"<script(?! src)|<style| style=", page.html)
        is_framable = path.endswith("embed")
        assert ("frame-ancestors 'none'" not in policy, "X-Frame-Options" not in page.headers) == (is_framable,) * 2


def test_a_private_board_is_indistinguishable_from_a_missing_one(private, get_page):
    for page, headers in product([*PAGES, "access"], [{}, {"Cookie": "sessionid=longsinceexpired"}]):
        hidden, missing = (get_page(url + page, 404, headers) for url in (private.url, "/boards/missing/"))
        assert hidden.text == missing.text
        assert (hidden.headers["Vary"], set(hidden.headers)) == (missing.headers["Vary"], set(missing.headers))
    get_page(private.url, 404, period="nonsense")
    get_page(private.url, 404, view="guess")


def test_a_view_token_grants_access_to_one_board_until_revoked(api, private, get_page):
    page = get_page(private.url, view=private.token)
    assert page.players == ["ana"]
    assert (page.headers["Cache-Control"], page.headers["Referrer-Policy"]) == ("private, no-cache", "no-referrer")
    for link in {link for link in page.links if link.startswith("/")}:
        assert (private.token in link) == link.startswith(private.url)
        get_page(link)
    get_page(f"/boards/{api.create_board().slug}/", 404, view=private.token)
    keys.revoke_view_tokens(ViewToken.objects.all())
    get_page(private.url, 404, {"If-None-Match": page.headers["ETag"]}, view=private.token)


def test_staff_need_the_permission_to_see_a_private_board(private, client, django_user_model):
    user = django_user_model.objects.create(username="staff", is_staff=True)
    client.force_login(user)
    assert client.get(private.url).status_code == 404
    user.user_permissions.add(Permission.objects.get(codename="view_board"))
    page = client.get(private.url)
    assert (page.status_code, page["Cache-Control"]) == (200, "private, no-cache")


def test_a_board_made_private_returns_404(public, get_page):
    board = public(1, name="Closing")
    get_page(board.url)
    board("PATCH", body={"public": False}).expect_status(200)
    get_page(board.url, 404)
    assert "Closing" not in get_page("/").text


def test_keyless_reads_are_limited(public, http, settings):
    board = public(1)
    settings.KEYLESS_READS_PER_MINUTE = 1
    rejected = [page for page in (http.get(board.url) for _ in range(3)) if page.status_code == 429]
    assert "Too many requests" in rejected[0].text and rejected[0].headers["Retry-After"]
    assert rejected[0].headers["Cache-Control"] == "no-store"


def test_a_public_ranking_is_served_while_sql_is_unavailable(public, get_page, monkeypatch, django_assert_num_queries):
    board = public(8, segments=["mode"], tiers=[{"name": "Gold", "top": 2}])
    pages = [f"{board.url}{page}" for page in ("", "?period=week", "embed", "tv", "standing?player=p2")]
    assert not any("last known ranking" in get_page(page).text for page in pages)
    monkeypatch.setattr(outages, "_unavailable_since", time.monotonic())
    with django_assert_num_queries(0):
        *tables, standing = (get_page(page) for page in pages)
    assert all(len(table.rows) == 8 and "last known ranking" in table.text for table in tables)
    assert "You #2" in standing.text
