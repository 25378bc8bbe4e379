"""The review queue's form in Chromium."""

import re

from playwright.sync_api import expect

from tests.servers import Stack


def test_enter_in_the_reason_field_decides_nothing(new_database_url, open_page):
    with Stack(DATABASE_URL=new_database_url()) as stack:
        admin_key = {"Authorization": f"Bearer {stack.run('create_key', 'test', '--scope', 'admin').stdout.strip()}"}
        board = {"slug": "dash", "operator": "best", "public": True, "client_plays": {"review_top": 1}}
        stack.http.post("/api/v1/boards", json=board, headers=admin_key).raise_for_status()
        token = {"Authorization": f"Bearer {stack.http.post('/api/v1/tokens', json={}).json()['token']}"}
        for score in (50, 90):
            play = {"id": score, "score": score}
            assert stack.http.post("/api/v1/boards/dash/plays", json=play, headers=token).status_code == 202

        page = open_page(re.search(r"http\S+/setup/\S+", stack.log)[0])
        page.get_by_label("Username").fill("root")
        for field in page.locator("[type=password]").all():
            field.fill("long-enough-1")
        page.locator("[type=submit]").click()
        page.get_by_role("link", name="2 plays wait for review.").click()
        page.get_by_label("Reason (optional)").fill("Speed hack")
        page.get_by_label("Reason (optional)").press("Enter")
        page.get_by_role("button", name="Reject").click()

        expect(page.locator(".case h2 b")).to_have_text("50")
        records = stack.http.get("/api/v1/moderation", headers=admin_key).json()["records"]
        assert [(record["action"], record["reason"]) for record in records] == [("reject", "Speed hack")]
