"""An import's page in Chromium, while a worker runs the import."""

import re

import pytest
from playwright.sync_api import expect

from rankings.features.imports.uploads import PREVIEW_ROWS
from tests.servers import Stack

TIMEOUT_MS = 90_000


def upload_for_preview(page, stack, content):
    page.goto(f"{stack.url}/admin/rankings/import/add/?board=cup")
    page.get_by_label("File").set_input_files({"name": "cup.csv", "mimeType": "text/csv", "buffer": content.encode()})
    page.get_by_role("button", name="Preview").click()


@pytest.mark.slow
def test_the_page_polls_an_import_that_uses_the_previewed_options(new_database_url, open_page):
    with Stack(DATABASE_URL=new_database_url()) as stack:
        headers = {"Authorization": f"Bearer {stack.create_key()}"}
        stack.http.post("/api/v1/boards", json={"slug": "cup", "name": "Cup"}, headers=headers).raise_for_status()
        page = open_page(re.search(r"http\S+/setup/\S+", stack.log)[0])
        page.get_by_label("Username").fill("root")
        for field in page.locator("[type=password]").all():
            field.fill("long-enough-1")
        page.locator("[type=submit]").click()

        # The invalid row is beyond the preview, so only the worker finds it.
        upload_for_preview(page, stack, "player,score\n" + "ana,1\n" * (PREVIEW_ROWS + 1) + "bo,many\n")
        page.get_by_role("button", name="Import").click()
        expect(page.locator(".errornote")).to_contain_text("'many'", timeout=TIMEOUT_MS)
        expect(page.get_by_role("link", name="Preview and import")).to_be_visible()

        upload_for_preview(page, stack, "player,score,bonus\n" + "ana,1,100\n" * 5000)
        page.get_by_label("Score column").select_option("=bonus")
        page.get_by_role("button", name="Import").click()
        expect(page.locator(".messagelist")).to_contain_text("uses the previewed options")
        expect(page.locator(".facts")).to_contain_text("Done", timeout=TIMEOUT_MS)
        expect(page.get_by_role("link", name="Undo")).to_be_visible()
        expect(page.get_by_role("button", name="Discard")).to_have_count(0)
        assert stack.http.get("/api/v1/boards/cup/entries", headers=headers).json()["entries"][0]["score"] == 5000
