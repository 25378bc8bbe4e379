"""Each test also fails on a script error or a CSP violation: see `open_page`."""

import re

import pytest
from playwright.sync_api import expect

from tests.fixtures import Api
from tests.servers import Stack

CHANGED = re.compile("changed")


@pytest.fixture(scope="module")
def stack(new_database_url):
    with Stack(DATABASE_URL=new_database_url()) as stack:
        stack.api = Api(stack.http, stack.create_key())
        yield stack


@pytest.fixture
def board(stack):
    board = stack.api.create_board(public=True, tiers=[{"name": "Gold", "top": 3}])
    board.record_plays((f"p{n}", 1000 - n) for n in range(1, 61))
    board.url = f"{stack.url}/boards/{board.slug}/"
    return board


def get_row(page, player):
    return page.locator(f'tr[data-entrant="{player}"]')


def test_a_play_shows_without_a_reload_and_is_marked(board, open_page):
    page = open_page(board.url)
    page.get_by_label("Name or id").fill("half typed")
    get_row(page, "p9").get_by_role("link").focus()
    board.record_play("p5", 500)
    expect(get_row(page, "p5")).to_have_class(CHANGED)
    expect(get_row(page, "p5").locator("th")).to_have_attribute("data-move", "▲4")
    expect(get_row(page, "p9")).not_to_have_class(CHANGED)
    expect(page.locator(".podium li").first).to_contain_text("1,495")
    expect(page.get_by_label("Name or id")).to_have_value("half typed")
    expect(get_row(page, "p9").get_by_role("link")).to_be_focused()
    board("PATCH", body={"public": False}).expect_status(200)
    expect(page.get_by_role("heading", name="Not on the sheet")).to_be_visible()


def test_polls_are_conditional_and_stop_while_the_tab_is_hidden(board, open_page):
    page = open_page("about:blank")
    page.clock.install()
    page.goto(board.url)
    with page.expect_response(lambda reply: "if-none-match" in reply.request.all_headers()):
        pass
    # A headless tab is never hidden, so override `document.hidden`.
    page.evaluate(
        """() => {
          const send = fetch;
          window.sent = 0;
          window.fetch = (...request) => { window.sent += 1; return send(...request); };
          Object.defineProperty(document, "hidden", { value: true, configurable: true });
        }"""
    )
    board.record_play("p5", 500)
    for _ in range(3):
        page.clock.run_for(10_000)
    assert page.evaluate("sent") == 0
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    expect(get_row(page, "p5")).to_have_attribute("data-rank", "1")


@pytest.mark.parametrize("script", [True, False])
def test_a_search_scrolls_to_the_row(board, open_page, script):
    board.record_play("p40", 0, name="Hana Sato")
    page = open_page(board.url, java_script_enabled=script, viewport={"width": 360, "height": 640})
    page.get_by_label("Name or id").fill("hana")
    page.keyboard.press("Enter")
    expect(get_row(page, "p40")).to_have_attribute("aria-current", "true")
    expect(get_row(page, "p40")).to_be_in_viewport()
    expect(get_row(page, "p39")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_own_player_theme_and_language_persist(board, open_page):
    page = open_page(f"{board.url}players/p50")
    page.get_by_role("button", name="This is me").click()
    page.get_by_label("Switch between light and dark").click()
    page.get_by_role("link", name="日本語").click()
    page.wait_for_url(re.compile("lang=ja"))
    page.goto(board.url, wait_until="commit")
    expect(page.locator("#me")).to_contain_text("50位")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    board.record_play("p50", 500)
    expect(page.locator("#me b")).to_have_text("1位")
    expect(get_row(page, "p50")).to_have_class(re.compile(r"\bme\b"))


def test_the_wall_screen_cycles_and_reconnects_after_a_restart(stack, board, open_page):
    page = open_page(f"{board.url}tv?seconds=1")
    expect(get_row(page, "p11")).to_be_visible()
    stack.stop()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    expect(page.locator(".podium")).to_contain_text("p1")
    stack.start()
    board.record_play("late", 5000)
    expect(page.locator(".podium")).to_contain_text("late")


@pytest.mark.parametrize("name", ["tv", "embed"])
def test_an_unattended_page_recovers_when_its_board_is_public_again(board, open_page, name):
    page = open_page(f"{board.url}{name}")
    board("PATCH", body={"public": False}).expect_status(200)
    expect(page.get_by_role("heading", name="Not on the sheet")).to_be_visible()
    expect(page.locator(".masthead")).to_have_count(0 if name == "embed" else 1)
    board("PATCH", body={"public": True}).expect_status(200)
    expect(get_row(page, "p5")).to_be_visible(timeout=20_000)


def test_a_play_between_press_and_release_loses_no_click(board, open_page):
    page = open_page(board.url)
    get_row(page, "p9").get_by_role("link").hover()
    page.mouse.down()
    board.record_play("p1", 1)
    for _ in range(2):  # the second poll starts after the first was handled
        with page.expect_response(lambda reply: "live=" in reply.url):
            pass
    page.mouse.up()
    page.wait_for_url(re.compile("players/p9"))


def test_switching_the_theme_overrides_the_theme_parameter(board, open_page):
    page = open_page(f"{board.url}?theme=dark")
    page.get_by_label("Switch between light and dark").click()
    page.wait_for_url(re.compile("theme=light"))
    get_row(page, "p9").get_by_role("link").click()
    page.wait_for_url(re.compile("players/p9"))
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_static_pages_reload_as_404_when_the_board_becomes_private(board, open_page):
    page = open_page("about:blank")
    page.clock.install()
    for path in ("archive", "?q=p"):
        board("PATCH", body={"public": True}).expect_status(200)
        page.goto(board.url + path)
        board("PATCH", body={"public": False}).expect_status(200)
        page.clock.run_for(5000)
        expect(page.get_by_role("heading", name="Not on the sheet")).to_be_visible()


def test_an_unranked_visitor_sees_a_notice(board, open_page):
    page = open_page(f"{board.url}players/p50")
    page.get_by_role("button", name="This is me").click()
    page.goto(f"{board.url}?period=2020-W10")
    expect(page.locator("#me")).to_contain_text("Not ranked in this period")
    page.get_by_role("button", name="Forget me").click()
    expect(page.locator("#me")).to_be_empty()
    assert page.evaluate("preferences.get('me')") is None


# Lists each score that overflows an ancestor element, and each container that scrolls horizontally.
FIND_OVERFLOWS = """() => {
  const overflows = [];
  for (const score of document.querySelectorAll(".score, .figures dd")) {
    const text = document.createRange();
    text.selectNodeContents(score);
    const { left, right, bottom, width } = text.getBoundingClientRect();
    for (let box = score; box && width; box = box.parentElement) {
      const edges = box.getBoundingClientRect();
      if (left < edges.left - 1 || right > edges.right + 1) overflows.push(`${score.textContent} in ${box.tagName}`);
      if (box.matches("main") && bottom > edges.bottom) overflows.push(`${score.textContent} below the sheet`);
    }
  }
  for (const box of document.querySelectorAll("html, #ranking, #placing, .standing")) {
    if (box.scrollWidth > box.clientWidth) overflows.push(`${box.tagName}#${box.id} scrolls`);
  }
  return overflows;
}"""


@pytest.mark.parametrize("score", [1_234_567, -9_007_199_254_740_000])
def test_a_score_never_overflows(stack, open_page, score):
    tiebreaks = {"goal_difference": 123_456} if score < 0 else {}
    board = stack.api.create_board(
        public=True,
        tiers=[{"name": "Grand champion", "top": 9}],
        segments=["country"],
        tiebreaks=[{"name": name} for name in tiebreaks],
    )
    for n in range(10):
        board.record_play(f"p{n}", score + n, name=f"Maximiliana Wolkenstein {n}", tiebreaks=tiebreaks)
    url = f"{stack.url}/boards/{board.slug}/"
    page = open_page(f"{url}players/p3", viewport={"width": 360, "height": 640})
    page.get_by_role("button", name="This is me").click()
    assert page.evaluate(FIND_OVERFLOWS) == []
    page.goto(url)
    expect(page.locator("#me")).to_contain_text(f"{score + 3:,}")
    assert page.evaluate(FIND_OVERFLOWS) == []
    for width in (360, 600, 1000):
        page.set_viewport_size({"width": width, "height": 640})
        assert page.get_by_label("Segment").bounding_box()["width"] > 120  # which shows "Everyone" whole
    for path, width, height in [("embed", 360, 640), ("tv", 1920, 1080), ("tv", 1024, 768), ("tv", 1080, 1920)]:
        page.set_viewport_size({"width": width, "height": height})
        page.goto(url + path)
        assert page.evaluate(FIND_OVERFLOWS) == [], (path, width)


def test_a_table_of_matches_is_live_and_drops_columns_before_it_scrolls(stack, open_page):
    tiebreaks = [{"name": "difference"}, {"name": "scored"}]
    board = stack.api.create_board(
        public=True, place_points=[3], tiebreaks=tiebreaks, tiers=[{"name": "Champions", "top": 1}]
    )
    page = open_page(f"{stack.url}/boards/{board.slug}/")
    sides = [{"players": ["Wolverhampton"], "points": 2}, {"players": ["Bournemouth"], "points": 1}]
    board("POST", "/matches", [{"id": n, "sides": sides} for n in range(38)]).expect_status(200)
    expect(page.locator(".match").first).to_contain_text("Bournemouth")
    for width, columns in [(360, 7), (520, 8), (1100, 9), (1400, 10)]:
        page.set_viewport_size({"width": width, "height": 640})
        assert (page.evaluate(FIND_OVERFLOWS), page.get_by_role("columnheader").count()) == ([], columns), width
