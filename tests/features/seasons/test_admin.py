from datetime import UTC, datetime, timedelta

from django.utils import timezone

from rankings.models import Season
from rankings.rules.seasons import derive_next_name

ADD = "rankings/season/add/"


def get_season_path(slug, name="change"):
    return f"rankings/season/{Season.objects.get(slug=slug).pk}/{name}/"


def format_days_from_now(days):
    return (timezone.now() + timedelta(days)).isoformat()


def test_a_season_is_entered_and_shown_in_a_named_zone(manager, api):
    tokyo, other = api.create_board(slug="a", timezone="Asia/Tokyo"), api.create_board(slug="b")
    other.record_play("ana", 5, at="2024-03-31T15:00:00Z")
    other.record_play("bo", 9, at="2024-03-31T14:59:59Z")
    tier = {"tiers-name": "Champion", "tiers-limit": 1}
    times = {"starts_at": "2024-04-01T00:00", "ends_at": "2024-05-01T00:00"}
    manager.run_action(ADD, tier, name="April", slug="april", boards=[tokyo.snapshot.id, other.snapshot.id], **times)
    assert Season.objects.get().starts_at == datetime(2024, 3, 31, 15, tzinfo=UTC)
    assert other.list_rows(period="season:april") == [(1, "ana", 5)]
    assert other.get_entry("ana", period="season:april")["tier"] == "Champion"
    assert "Ended 2024-04-01 00:00 Asia/Tokyo 2024-05-01 00:00 Asia/Tokyo" in manager.read_page("rankings/season/")
    manager.run_action(get_season_path("april"), timezone="UTC", starts_at="2024-03-31T14:00")
    assert other.list_rows(period="season:april") == [(1, "bo", 9), (2, "ana", 5)]


def test_an_overlap_and_bad_times_are_explained_in_the_form(manager, api):
    board = api.create_board(slug="arena")
    api.create_season(board, "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z", slug="january")
    new = {"name": "New", "slug": "new", "boards": board.snapshot.id, "ends_at": "2024-06-01T00:00"}
    overlap = manager.get_form_errors(ADD, new, starts_at="2024-01-31T00:00")["__all__"]
    assert "'arena' this overlaps the season 'january', which runs from 2024-01-01 00:00" in overlap
    assert "after “Starts at”" in manager.get_form_errors(ADD, new, starts_at="2024-07-01T00:00")["ends_at"]
    assert (
        "may not exist"
        in manager.get_form_errors(ADD, new, starts_at="2024-03-31T02:30", timezone="Europe/Berlin")["starts_at"]
    )
    assert "starts_at" in manager.get_form_errors(ADD, new, starts_at="0001-01-01T00:00", timezone="Asia/Tokyo")
    assert Season.objects.count() == 1


def test_ending_now_and_creating_the_next_leaves_no_gap(manager, api):
    board = api.create_board()
    api.create_season(board, format_days_from_now(-7), format_days_from_now(7), slug="s09", name="Season 9")
    assert "Season 9" in manager.read_page("rankings/season/", status="running")
    assert "Ended" in manager.run_action(get_season_path("s09", "end"))
    assert "Season 9" not in manager.read_page("rankings/season/", status="running")
    manager.run_action(get_season_path("s09", "next"))
    ended, following = Season.objects.order_by("starts_at")
    assert (following.slug, following.name, following.starts_at) == ("s10", "Season 10", ended.ends_at)
    assert board.record_play("ana", 1)["results"][-1]["period"] == "season:s10"


def test_the_season_after_a_month_is_a_month(manager, api):
    api.create_season(
        api.create_board(timezone="Europe/Berlin"), "2024-02-01T00:00:00+01:00", "2024-03-01T00:00:00+01:00", slug="feb"
    )
    manager.run_action(get_season_path("feb", "next"))
    assert Season.objects.get(slug="mar").ends_at == datetime.fromisoformat("2024-04-01T00:00:00+02:00")


def test_a_season_named_for_its_month_is_followed_by_the_next_month(manager, api):
    times = ("2027-12-01T00:00:00+09:00", "2028-01-01T00:00:00+09:00")
    api.create_season(api.create_board(), *times, slug="december-2027", name="December 2027", timezone="Asia/Tokyo")
    manager.run_action(
        get_season_path("december-2027", "next"), {"tiers-name": "Top", "tiers-limit": 1, "tiers-reward": "[VIP] badge"}
    )
    following = Season.objects.get(slug="january-2028")
    assert (following.name, following.tiers[0].reward) == ("January 2028", "[VIP] badge")


def test_a_year_in_a_seasons_name_increments_only_with_the_calendar_year():
    def get_next_name(name, start, next_start):
        return derive_next_name(name, " ", datetime.fromisoformat(start), datetime.fromisoformat(next_start))

    within_a_year = {
        "January 2028": "February 2028",
        "Jan 2028": "Feb 2028",
        "Q1 2028": "Q2 2028",
        "Spring 2028": "Spring 2028 2",
        "Season 09": "Season 10",
    }
    assert {name: get_next_name(name, "2028-01-01", "2028-02-01") for name in within_a_year} == within_a_year
    at_year_end = {"2028-12": "2029-01", "2028年12月場所": "2029年1月場所", "Cup 2028": "Cup 2029"}
    assert {name: get_next_name(name, "2028-12-01", "2029-01-01") for name in at_year_end} == at_year_end


def test_a_season_keeps_its_own_zone_over_boards_in_another(manager, api):
    times = {"starts_at": "2027-01-01T00:00", "ends_at": "2027-02-01T00:00"}
    manager.run_action(ADD, name="1", slug="s1", boards=api.create_board().snapshot.id, timezone="Asia/Tokyo", **times)
    assert manager.read_form(get_season_path("s1"))["starts_at"] == ["2027-01-01T00:00:00"]
    manager.run_action(get_season_path("s1", "next"))
    following = api("GET", "/seasons/s2").json
    assert (following["timezone"], following["ends_at"]) == ("Asia/Tokyo", "2027-02-28T15:00:00Z")
    manager.run_action(get_season_path("s2"), timezone="Europe/Berlin")
    assert api("GET", "/seasons/s2").json == following | {"timezone": "Europe/Berlin"}
    assert api("PATCH", "/seasons/s2", {"timezone": "Mars"}).expect_status(400).json["field"] == "timezone"


def test_the_season_after_one_that_ended_early_has_its_planned_length(manager, api):
    start = timezone.now().replace(microsecond=0) - timedelta(3)
    api.create_season(api.create_board(), start.isoformat(), (start + timedelta(14)).isoformat(), slug="s1")
    for _ in range(2):
        api("POST", "/seasons/s1/close").expect_status(200)
    manager.run_action(get_season_path("s1"), name="Cut short")
    manager.run_action(get_season_path("s1", "next"))
    following = Season.objects.get(slug="s2")
    assert following.ends_at - following.starts_at == timedelta(14)


def test_a_seasons_page_displays_finalization_times_finalizes_and_confirms_award_deletion(manager, api):
    gold = [{"name": "Gold", "top": 2}]
    boards = [
        api.create_board(slug="a", tiers=gold),
        api.create_board(slug="b", tiers=gold, finalize_after=None),
        api.create_board(slug="c"),
    ]
    api.create_season(boards[0], format_days_from_now(-1), "2100-01-01T00:00:00Z", slug="s", boards=["a", "b", "c"])
    for board in boards:
        board.record_plays([("ana", 2), ("bo", 1)])
    page_text = manager.read_page(get_season_path("s"))
    assert "a Counted Freeze at 2100-01-01 01:00 UTC" in page_text
    assert (
        "b Counted Frozen when an admin finalizes them" in page_text
        and "c Counted None: there are no tiers" in page_text
    )
    manager.run_action(get_season_path("s", "end"))
    page_text = manager.run_action(get_season_path("s", "finalize"))
    assert "Froze 2 award lists" in page_text and page_text.count("2 awards Current") == 2
    assert "Froze 0 award lists. 2 needed no change." in manager.run_action(get_season_path("s", "finalize"))

    without_a = {"boards": [board.snapshot.id for board in boards[1:]]}
    assert "This deletes 2 frozen awards" in manager.get_form_errors(get_season_path("s"), without_a)["delete_2_awards"]
    assert "delete_4_awards" in manager.get_form_errors(get_season_path("s"), boards=[], delete_2_awards="on")
    manager.run_action(get_season_path("s"), without_a, delete_2_awards="on")
    assert "delete_2_awards" in manager.get_form_errors(get_season_path("s", "delete"))
    manager.run_action(get_season_path("s", "delete"), delete_2_awards="on")
    assert api("GET", "/awards", player="ana").json["awards"] == []


def test_an_upcoming_season_is_deleted_rather_than_ended(manager, api):
    api.create_season(api.create_board(), format_days_from_now(1), format_days_from_now(2), slug="soon")
    assert "End now" not in manager.read_page(get_season_path("soon"))
    assert "Nothing was done" in manager.submit_form(get_season_path("soon", "end")).text
    manager.run_action(get_season_path("soon", "delete"))
    assert not Season.objects.exists()
