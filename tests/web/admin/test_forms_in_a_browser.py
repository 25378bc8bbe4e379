"""The scripts and styles of the admin and of the scorekeeper page, in Chromium."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.fixtures import Api
from tests.servers import Stack

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(new_database_url):
    with Stack(DATABASE_URL=new_database_url()) as running:
        yield running


@pytest.fixture(scope="module")
def api(stack):
    return Api(stack.http, stack.create_key())


@pytest.fixture(scope="module")
def login(stack, chromium):
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(re.search(r"http\S+/setup/\S+", stack.log)[0])
        page.get_by_label("Username").fill("root")
        for field in page.locator("[type=password]").all():
            field.fill("long-enough-1")
        page.locator("[type=submit]").click()
        page.wait_for_url("**/admin/")
        return page.url, context.storage_state()


@pytest.fixture
def open_admin_page(login, open_page):
    home, cookies = login
    return lambda path: open_page(home + path, storage_state=cookies, viewport={"width": 1280, "height": 900})


def test_a_double_click_and_a_reload_make_one_key_which_is_shown(open_admin_page):
    page = open_admin_page("players/apikey/add/")
    page.get_by_label("Name").fill("Game server")
    page.get_by_role("button", name="Save").dblclick()
    expect(page.locator(".copyable").first).to_contain_text("bz_")
    page.reload()
    expect(page.locator(".messagelist")).to_contain_text("already been sent")
    expect(page.get_by_role("row", name="Game server")).to_have_count(1)


def test_the_board_form_shows_the_rules_that_its_kind_needs(open_admin_page):
    page = open_admin_page("rankings/board/add/?preset=high-score")
    expect(page.get_by_label("Fewest attempts")).to_be_hidden()
    expect(page.get_by_label("Highest score")).to_be_hidden()
    kind = page.get_by_label("A player's score is")
    kind.select_option("elo")
    expect(page.get_by_label("K factor")).to_have_value("32")
    expect(page.get_by_text("Games with no server")).to_be_hidden()
    expect(page.get_by_label("Points by place")).to_be_hidden()
    kind.select_option("ratio")
    expect(page.get_by_label("K factor")).to_be_hidden()
    page.get_by_label("Fewest attempts").fill("5")
    page.get_by_text("Decimals, times and limits").click()
    page.get_by_label("Highest score").fill("1")
    page.locator("#id_name").press_sequentially("Wins")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Fewest attempts")).to_have_value("5")
    expect(page.get_by_label("Highest score")).to_be_visible()


def test_polling_updates_the_state_and_preserves_form_input(stack, api, open_admin_page):
    board = api.create_board()
    worker = {pid: line for pid, line in stack.list_process_tree().items() if re.search(r"celery.* worker", line)}
    stack.send_signal(signal.SIGSTOP, worker)
    try:
        board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1]}).expect_status(201)
        page = open_admin_page("rankings/merge/")
        page.get_by_role("link", name="form", exact=True).click()
        expect(page.locator(".facts")).to_contain_text("Computing")
        page.get_by_label("Weights").fill("3 2 1")
    finally:
        stack.send_signal(signal.SIGCONT, worker)
    expect(page.locator(".facts")).to_contain_text("Ready")
    expect(page.get_by_label("Weights")).to_have_value("3 2 1")


def test_a_long_name_leaves_the_rows_actions_in_view(api, open_admin_page):
    board = api.create_board(slug="long-names")
    board.record_play("p" * 128, 1, name="W" * 128, id="i" * 128)
    page = open_admin_page(f"rankings/play/?board={board.slug}")
    expect(page.get_by_role("link", name="Correct")).to_be_in_viewport(ratio=1)
    page = open_admin_page(f"rankings/board/?q={board.slug}")
    page.get_by_role("link", name="Ranking", exact=True).click()
    expect(page.get_by_role("link", name="Rename")).to_be_in_viewport(ratio=1)


def test_a_scorekeeper_enters_a_match_and_a_race_on_a_phone(api, open_admin_page, open_page):
    board = api.create_board(slug="club", operator="rating", periods=["all"])
    sides = [{"players": ["ana"], "place": 1}, {"players": ["ben"], "place": 1}]
    board("POST", "/matches", {"id": "first", "sides": sides}).expect_status(201)
    admin = open_admin_page("rankings/scorekeeperlink/add/?board=club")
    admin.get_by_label("Name").fill("Front desk")
    admin.get_by_role("button", name="Save").click()
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    page = open_page(admin.locator(".copyable").inner_text(), **phone)
    boxes, last = page.get_by_label("Player"), page.locator(".last")

    def tap_button(name):
        page.get_by_role("button", name=name, exact=True).tap()

    boxes.first.fill("Ana")
    expect(page.locator(".offers button")).to_have_text(["ana"])
    tap_button("ana")
    tap_button("ben")
    page.get_by_label("Winner").first.tap()

    def drop_response(route):
        route.fetch(max_redirects=0)
        route.abort()

    page.route("**/scorekeeper/?*", drop_response, times=1)
    tap_button("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No answer came")
    page.get_by_role("button", name="Enter").dblclick()
    expect(last).to_contain_text("1,516")
    assert board.list_rows() == [(1, "ana", 1516), (2, "ben", 1484)]

    boxes.first.tap()
    tap_button("ben")
    boxes.nth(1).fill("Cy")
    tap_button("Add “Cy” as a new player")
    tap_button("+ Another side")
    tap_button("ana")
    page.get_by_label("Did not finish").first.tap()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    tap_button("Enter")
    expect(last.locator(".result")).to_have_text(["Did not finish", "Place 1", "Place 2"])
    tap_button("Undo")
    expect(last).to_contain_text("Undone")
    assert board.list_rows() == [(1, "ana", 1516), (2, "ben", 1484)]


def test_typed_durations_reach_the_server_unchanged(api, open_admin_page):
    page = open_admin_page("rankings/board/add/?preset=time-trial")
    page.locator("#id_name").press_sequentially("Sprint")
    page.get_by_label("Highest score").press_sequentially("2:30.5")
    page.get_by_text("Tiers and awards").click()
    page.locator("[name=tiers-name]").fill("Sub-minute")
    page.get_by_label("Who gets it").select_option("min_score")
    page.locator("[name=tiers-limit]").press_sequentially("1:00.000")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Highest score")).to_have_value("2:30.500")
    expect(page.locator("[name=tiers-limit]").first).to_have_value("1:00.000")
    expect(page.locator("[type=number]")).to_have_count(0)
    rules = api("GET", "/boards/sprint").json
    assert (rules["max_score"], rules["tiers"][0]["min_score"]) == (150.5, 60)


def create_match(board, players):
    sides = [{"players": [player], "place": place} for place, player in enumerate(players, 1)]
    board("POST", "/matches", {"id": "m1", "sides": sides}).expect_status(201)


def get_latest_places(board):
    return {side["players"][0]: side["place"] for side in board.get("/matches")["matches"][0]["sides"]}


def test_did_not_finish_moves_later_sides_up(api, open_admin_page):
    board = api.create_board(slug="retirements", place_points=[10, 6, 4, 2], periods=["all"])
    create_match(board, ["ash", "elm", "fir", "oak"])
    page = open_admin_page(f"rankings/play/?board={board.slug}")
    page.get_by_role("link", name="Correct").click()
    checkboxes = page.get_by_label("Did not finish")
    checkboxes.nth(1).check()
    checkboxes.nth(1).uncheck()
    checkboxes.nth(0).check()
    checkboxes.nth(2).check()
    page.get_by_label("Reason").fill("Disqualified")
    page.get_by_role("button", name="Correct").click()
    expect(page.locator(".messagelist")).to_contain_text("was changed")
    assert get_latest_places(board) == {"ash": None, "elm": 1, "fir": None, "oak": 2}
    assert board.list_rows()[:2] == [(1, "elm", 10), (2, "oak", 6)]


def test_selected_result_is_kept_when_the_form_switches_to_places(api, open_admin_page, open_page):
    board = api.create_board(slug="three-sides", operator="rating", periods=["all"])
    create_match(board, ["ash", "elm", "fir"])
    admin = open_admin_page(f"rankings/scorekeeperlink/add/?board={board.slug}")
    admin.get_by_label("Name").fill("Front desk")
    admin.get_by_role("button", name="Save").click()
    page = open_page(admin.locator(".copyable").inner_text())

    def select_player(index, name):
        page.get_by_label("Player").nth(index).fill(name)
        page.get_by_role("button", name=name, exact=True).click()

    def submit_and_check(expected_places):
        page.get_by_role("button", name="Enter", exact=True).click()
        expect(page.get_by_label("Player").first).to_have_value("")
        assert get_latest_places(board) == expected_places

    for result, expected_places in [("2", {"ash": 2, "elm": 1}), ("draw", {"ash": 1, "elm": 1})]:
        select_player(0, "ash")
        select_player(1, "elm")
        page.locator(f"[name=sides-winner][value='{result}']").check()
        page.get_by_role("button", name="+ Another side").click()
        select_player(2, "fir")
        submit_and_check(expected_places | {"fir": 3})

    select_player(0, "ash")
    select_player(1, "elm")
    page.locator(".ways [value=points]").check()
    page.locator("[name=sides-1-points]").press_sequentially("900")
    page.locator("[name=sides-2-points]").press_sequentially("1,200")
    page.locator(".ways [value=places]").check()
    submit_and_check({"ash": 2, "elm": 1})
