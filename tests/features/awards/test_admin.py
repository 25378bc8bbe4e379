import csv
import re

import pytest

from rankings.features.awards import differences
from rankings.features.awards.admin import award_lists
from rankings.models import AwardList, Season
from tests.admin_client import extract_text

TIERS = [{"name": "Gold", "top": 1, "reward": {"gems": 9}}, {"name": "Silver", "top": 4}]


def create_second_revision(manager, api):
    """Finalizes a week, hides its winner and finalizes it again. Returns the second revision's path."""
    board = api.create_board(tiers=TIERS, finalize_after=None)
    board.record_plays([("cheat", 99), ("ana", 5), ("bo", 4), ("cy", 3), ("=di", 2)], at="2024-01-02T00:00:00Z")
    finalize = f"rankings/awardlist/add/?board={board.slug}&period=2024-W01"
    assert '1 cheat 99 Gold {"gems": 9}' in manager.run_action(finalize)
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    manager.run_action(finalize)
    assert board.get("/awards", period="2024-W01")["revision"] == 2
    return f"rankings/awardlist/{AwardList.objects.get(revision=2).pk}"


def test_only_an_ended_period_is_finalized(manager, api):
    add = f"rankings/awardlist/add/?board={api.create_board().slug}"
    assert "has not ended" in manager.get_form_errors(add, period="week")["period"]
    assert "names no period" in manager.get_form_errors(add, period="last")["period"]


def test_revisions_show_who_gained_lost_or_changed_an_award(manager, api):
    page_text = manager.read_page(f"{create_second_revision(manager, api)}/differences/")
    assert 'cheat Gold ({"gems": 9}), rank 1 with 99 No award' in page_text
    assert 'ana Silver, rank 2 with 5 Gold ({"gems": 9}), rank 1 with 5' in page_text
    assert "=di No award Silver, rank 4 with 2" in page_text
    assert "bo Silver" not in page_text


def test_differences_do_not_depend_on_the_page_size(manager, api, monkeypatch):
    path = create_second_revision(manager, api)
    expected_lines = manager.download_file(f"{path}/download_differences/")
    assert [line.split(",")[0] for line in expected_lines] == ["player", "ana", "cheat", "'=di"]
    for module in (award_lists, differences):
        monkeypatch.setattr(module, "DIFFERENCES_PER_PAGE", 1)
    assert manager.download_file(f"{path}/download_differences/") == expected_lines
    assert "Places 2 to 2 No differences. Next" in manager.read_page(f"{path}/differences/", start=1)


def test_awards_are_downloaded(manager, api):
    lines = manager.download_file(f"{create_second_revision(manager, api)}/download/")
    assert len(lines) == 5
    assert lines[1].startswith("1,ana,") and "Gold" in lines[1]


def test_finalizing_an_unchanged_list_reports_no_change(manager, api):
    board = AwardList.objects.get(pk=create_second_revision(manager, api).split("/")[-1]).board
    add = f"rankings/awardlist/add/?board={board.slug}&period=2024-W01"
    assert '<option value="2024-W01" selected>' in manager.get(add).text
    assert "Nobody's tier would change, so revision 2 stands." in manager.run_action(add)
    api("PATCH", f"/boards/{board.slug}", {"tiers": [{"name": "Jade", "top": 1}]}).expect_status(200)
    assert "Revision 3 was frozen." in manager.run_action(add, current_tiers="on")


def test_a_list_displays_its_claims_and_home_page_reports_a_stale_list(manager, api, work):
    path = create_second_revision(manager, api)
    (award,) = api("GET", "/awards", player="ana").json["awards"]
    api("POST", f"/awards/{award['id']}/claim", {"claim_id": "order-7"}).expect_status(200)
    page_text = manager.read_page(f"{path}/change/")
    assert re.search(r'ana 5 Gold {"gems": 9} Claimed [-\d :]+ UTC · order-7 Players 2 bo 4 Silver — —', page_text)
    assert "1 claim," in page_text and manager.download_file(f"{path}/download/")[1].endswith(
        f"{award['id']},order-7,,"
    )
    assert "stale" not in manager.read_page("")
    api("PATCH", "/players/ana", {"hidden": True}).expect_status(200)
    work()
    assert "for 2024-W01 are stale." in manager.read_page("")
    assert "2 Stale" in manager.read_page("rankings/awardlist/", stale="yes")


def test_the_form_sets_a_tiers_audience(manager, api):
    board = api.create_board(teams=True)
    path, tier = f"rankings/board/{board.snapshot.id}/change/", {"tiers-name": "Flag", "tiers-limit": 1}
    assert "segment:NAME" in manager.get_form_errors(path, tier | {"tiers-for": "guilds"})["tiers"]
    manager.run_action(path, tier | {"tiers-for": "teams"})
    manager.run_action(path, name="Renamed")
    assert board.get("")["tiers"] == [{"name": "Flag", "top": 1, "for": "teams"}]


@pytest.mark.parametrize("is_season", [False, True])
def test_finalizing_previews_top_ups_and_requires_a_choice(manager, api, is_season):
    tiers = [TIERS[0], {"name": "Silver", "top": 2, "reward": {"gems": 2}}]
    board = api.create_board(tiers=tiers, finalize_after=None)
    board.record_plays([("cheat", 99), ("ana", 5)], at="2024-01-02T00:00:00Z")
    period, path = "2024-W01", f"rankings/awardlist/add/?board={board.slug}&period=2024-W01"
    if is_season:
        period = api.create_season(board, "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z")
        path = f"rankings/season/{Season.objects.get().pk}/finalize/"
    manager.run_action(path)
    silver = board.get("/awards", period=period)["awards"][1]
    api("POST", f"/awards/{silver['id']}/claim", {"claim_id": "first"}).expect_status(200)
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    assert "1 claimed award" in manager.get_form_errors(path)["top_ups"]
    assert '1 Silver {"gems": 2} Gold {"gems": 7} {"gems": 9} No top-up' in extract_text(manager.submit_form(path))
    manager.run_action(path, top_ups="difference")
    list_path = f"rankings/awardlist/{AwardList.objects.get(revision=2).pk}"
    assert 'Top-up to Gold {"gems": 7}' in manager.read_page(f"{list_path}/change/")
    rows = csv.DictReader(manager.download_file(f"{list_path}/download/"))
    assert [(row["reward"], row["top_up_of"]) for row in rows] == [('{"gems":9}', ""), ('{"gems":7}', silver["id"])]
