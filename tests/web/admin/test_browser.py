"""An end-to-end admin session in Chromium, starting from the setup link."""

import re

import pytest
from playwright.sync_api import expect

from tests.servers import Stack


@pytest.fixture(scope="module")
def stack(new_database_url):
    with Stack(DATABASE_URL=new_database_url()) as running:
        yield running


def click_link(page, name):
    page.locator("#content").get_by_role("link", name=name, exact=True).first.click()


def read_scores(stack):
    entries = stack.http.get("/api/v1/boards/night-cup/entries?period=season").json()["entries"]
    return [(entry["player"], entry["score"]) for entry in entries]


@pytest.mark.database
def test_an_admin_runs_a_season_voids_a_play_uploads_a_file_and_changes_the_rules(stack, open_page):
    page = open_page(re.search(r"http\S+/setup/\S+", stack.log)[0])
    page.get_by_label("Username").fill("root")
    for field in page.locator("[type=password]").all():
        field.fill("long-enough-1")
    page.locator("[type=submit]").click()

    click_link(page, "Add board")
    page.get_by_role("link", name="Weekly points").click()
    page.locator("#id_name").press_sequentially("Night Cup")
    page.get_by_label("Public").check()
    page.get_by_role("button", name="Save").click()
    board = page.url
    for player, score in [("ana", "5"), ("cheat", "999")]:
        click_link(page, "Enter a result")
        page.get_by_label("Player").fill(player)
        page.get_by_role("button", name="as a new player").click()
        page.get_by_label("Score").fill(score)
        page.get_by_role("button", name="Enter").click()

    page.goto(board)
    click_link(page, "seasons")
    click_link(page, "Add season")
    page.locator("#id_name").fill("Long Season")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    page.get_by_label("Starts at").fill("2020-01-01T09:00")
    page.get_by_label("Ends at").fill("2999-01-01T09:00")
    page.get_by_role("button", name="Add a tier").click()
    for row, (name, limit) in zip(page.locator("#id_tiers tbody tr").all(), [("Rest", "9"), ("Top", "1")], strict=True):
        row.get_by_label("Name").fill(name)
        row.get_by_label("Limit").fill(limit)
    page.get_by_role("button", name="Move this tier up").last.click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".facts")).to_contain_text("Running")
    expect(page.locator(".facts")).to_contain_text("2020-01-01 09:00 Asia/Tokyo")

    click_link(page, "Ranking")
    page.get_by_role("row", name="cheat").get_by_role("link", name="Plays").click()
    click_link(page, "Void")
    page.get_by_label("Reason").fill("An impossible score")
    page.get_by_role("button", name="Void").click()
    expect(page.locator("#result_list")).to_contain_text("Voided")
    entries = stack.http.get("/api/v1/boards/night-cup/entries?period=season:long-season").json()["entries"]
    assert [(entry["player"], entry["tier"]) for entry in entries] == [("ana", "Top")]

    page.goto(board)
    click_link(page, "imports")
    click_link(page, "Upload a file")
    sheet = {"name": "night.csv", "mimeType": "text/csv", "buffer": b"player,score\nben,4\nben,3\n"}
    page.get_by_label("File").set_input_files(sheet)
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".facts")).to_contain_text("2 added")
    page.get_by_role("button", name="Import").click()
    expect(page.locator(".facts")).to_contain_text("Done")
    assert read_scores(stack) == [("ben", 7), ("ana", 5)]

    page.goto(board)
    page.get_by_label("A player's score is").select_option("best")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".messagelist")).to_contain_text("saved")
    expect(page.locator(".facts .badge")).to_have_text("Public")
    assert read_scores(stack) == [("ana", 5), ("ben", 4)]
