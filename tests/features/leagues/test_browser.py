import pytest
from playwright.sync_api import expect

from tests.features.leagues.conftest import LEAGUE
from tests.fixtures import Api
from tests.servers import Stack

PHONE = {"width": 360, "height": 740}


@pytest.mark.slow
def test_a_player_follows_their_cohort_on_a_phone(new_database_url, open_page):
    with Stack(DATABASE_URL=new_database_url()) as stack:
        board = Api(stack.http, stack.create_key()).create_board(
            public=True, league=LEAGUE | {"divisions": ["x" * 128, "y"]}
        )
        board.record_plays([("ana", 3), ("b/n", 2), ("cy", 1)])
        page = open_page(f"{stack.url}/boards/{board.slug}/league", viewport=PHONE)
        expect(page.get_by_role("link", name="My cohort")).to_be_hidden()
        page.get_by_label("Name or id").fill("b/n")
        page.get_by_role("button", name="Find a cohort").click()
        page.get_by_role("button", name="This is me").click()
        page.locator(".back").click()
        page.get_by_role("link", name="My cohort").click()
        expect(page.locator(".zone-stay tr.me")).to_contain_text("b/n")
        board.record_play("b/n", 5)
        expect(page.locator(".zone-up tr.me")).to_contain_text("7")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
