"""The demo's game, and the JavaScript client in a page, in a real browser."""

import struct

from playwright.sync_api import expect

from tests.clients.docs_examples import extract_code_blocks
from tests.servers import wait_until

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
KEYS = {"left": "ArrowLeft", "right": "ArrowRight"}


def start_game(page, name):
    page.clock.install()
    page.locator("#name").fill(name)
    page.locator("#go").click()
    expect(page.locator("#seconds")).not_to_have_text("10.0")


def take_steps(page, count, press):
    """Takes steps with the page's clock stopped, so that a slow machine takes as many. Returns their sides."""
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 2)
    sides = []
    for _ in range(count):
        sides.append(page.locator("#tiles li").first.get_attribute("data-side"))
        press(sides[-1])
    return sides


def finish_game(page):
    page.clock.fast_forward(10_000)
    page.clock.resume()


def test_demo_game_ranks_a_guest_and_serves_the_replay_cross_origin(stack, gateway, open_page):
    live = open_page(f"{stack.url}/boards/demo-game/")
    page = open_page(f"{stack.url}/play/")
    expect(page.locator("#ghost")).to_have_text("Ghost of Swift Hare · 36")
    start_game(page, "Ana <b>")
    course = take_steps(page, 37, lambda side: page.keyboard.press(KEYS[side]))
    # A wrong key locks input briefly, so the correct key after it does not count either.
    expected_side = page.locator("#tiles li").first.get_attribute("data-side")
    for side in [*KEYS.keys() - {expected_side}, expected_side]:
        page.keyboard.press(KEYS[side])
    # The server allows 12 steps for each real second, and the countdown has taken 1.5.
    page.wait_for_timeout(1600)
    finish_game(page)

    expect(page.locator("#rank")).to_have_text("Rank 1 of 13")
    expect(page.locator("#neighbours th").first).to_have_text("Ana <b>")
    expect(page.locator("#neighbours tr")).to_have_count(5)
    expect(page.locator("#top [aria-current]")).to_have_text("1Ana <b>37")
    expect(live.locator("tr[data-entrant]").first).to_contain_text("Ana <b>")
    player = stack.call_api("GET", "/boards/demo-game/entries")["entries"][0]["player"]
    times = struct.unpack(">37H", stack.http.get(f"/api/v1/boards/demo-game/replays/{player}").content)
    assert max(times) < 10_000
    page.reload()
    expect(page.locator("#name")).to_have_value("Ana <b>")
    page.locator("#live").click()
    expect(page.locator("#focus")).to_contain_text("Ana <b>")

    html = stack.http.get("/static/game/index.html").text
    gateway.page = html.replace("<head>", f'<head><base href="{stack.url}/static/game/">')
    phone = open_page(gateway.url, locale="ja-JP", **PHONE)
    expect(phone.locator("#ghost")).to_have_text("Ana <b>のゴースト · 37")
    phone.locator("#name").fill("\u3164")
    phone.locator("#go").click()
    expect(phone.locator("#trouble")).to_contain_text("name")
    start_game(phone, "さくら")
    pads = {side: phone.locator(f"button[data-side={side}] span").bounding_box() for side in KEYS}
    assert all(pad["y"] + pad["height"] <= 640 for pad in pads.values())
    sides = take_steps(phone, 13, lambda side: phone.touchscreen.tap(pads[side]["x"] + 9, pads[side]["y"] + 9))
    assert sides == course[:13]
    phone.context.set_offline(True)
    finish_game(phone)
    expect(phone.locator("#ghost")).to_have_css("--progress", "0.925")
    phone.clock.fast_forward(11_000)
    expect(phone.locator("#resend")).to_be_visible()
    phone.context.set_offline(False)
    phone.locator("#resend").click()
    expect(phone.locator("#rank")).to_have_text("14人中 12位")
    expect(phone.locator("#neighbours th")).to_have_text(
        ["Round Bear", "Wet Frog", "さくら", "Sleepy Cat", "Old Turtle"]
    )
    assert phone.evaluate("document.documentElement.scrollWidth") == 360


def test_element_streams_a_board_cross_origin(stack, gateway, open_page):
    rules = {"slug": "laps", "public": True, "operator": "best", "order": "low", "decimals": 3, "display": "duration"}
    stack.call_api("POST", "/boards", rules)
    gateway.page = extract_code_blocks("client-javascript.md", "html", stack)[0].replace("demo-game", "laps")
    page = open_page(gateway.url)
    board = page.locator("banzuke-board")
    expect(page.get_by_text("Nobody has played yet.")).to_be_visible()

    laps = [{"id": "1", "player": "eve", "score": "83.04"}, {"id": "2", "player": "fay", "score": "3723"}]
    stack.call_api("POST", "/boards/laps/plays", laps)
    expect(board.locator("tr")).to_have_text(["1eve1:23.040", "2fay1:02:03.000"])
    expect(page.get_by_text("Nobody has played yet.")).to_be_hidden()

    stack.call_api("POST", "/boards", {"slug": "huge", "public": True, "decimals": 6})
    stack.call_api("POST", "/boards/huge/plays", {"id": "1", "player": "cy", "score": "9007199254.740987"})
    board.evaluate("board => board.setAttribute('board', 'huge')")
    expect(board.locator("tr")).to_have_text(["1cy9,007,199,254.740987"])
    stack.call_api("PATCH", "/boards/huge", {"public": False})
    expect(board).to_have_attribute("state", "failed")
    expect(board.locator("tr")).to_have_count(0)


def test_plays_that_two_tabs_queue_offline_count_once_after_a_reload(stack, gateway, open_page):
    stack.call_api("POST", "/boards", {"slug": "tabs", "public": True, "client_plays": {"per_minute": 100}})
    gateway.page = f"""<script type="module">
        import {{ Banzuke }} from "{stack.url}/static/client/banzuke.js";
        window.banzuke = new Banzuke("{stack.url}", {{ retryFor: 0 }});
    </script>"""
    first = open_page(gateway.url)
    player = first.evaluate("banzuke.signIn('Ana')")["player"]
    tabs = [first, first.context.new_page()]
    tabs[1].goto(gateway.url)
    first.context.set_offline(True)
    for tab, score in zip(tabs * 2, [1, 10, 100, 1000], strict=True):
        assert tab.evaluate("async (score) => (await banzuke.play('tabs', { score })).queued", score)

    first.context.set_offline(False)
    for tab in tabs:
        tab.reload()
    for tab in tabs:
        tab.evaluate("void banzuke.signIn()")
    wait_until(lambda: not first.evaluate("banzuke.queued"))
    assert stack.call_api("GET", f"/boards/tabs/players/{player}")["entry"]["score"] == 1111
