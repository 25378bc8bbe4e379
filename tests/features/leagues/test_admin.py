from rankings.models import Board, Moderation
from tests.features.leagues.conftest import LEAGUE


def test_the_preset_creates_a_weekly_league_that_the_form_can_change(api, manager):
    manager.run_action("rankings/board/add/?preset=weekly-league", name="Arena", slug="arena")
    board = Board.objects.get()
    assert (board.rules.league.size, board.rules.periods[0]) == (30, "week")
    path = f"rankings/board/{board.pk}/change/"
    assert "Nothing had been edited" in manager.run_action(path)
    tier = {"tiers-name": "Cup", "tiers-by": "top", "tiers-limit": "1", "tiers-reward": "", "tiers-for": "league:Ace"}
    manager.run_action(path, tier | {"league-divisions": "Rookie\r\n Ace \r\n", "league-size": "20"})
    saved = api("GET", "/boards/arena").json
    assert (saved["league"]["divisions"], saved["league"]["size"]) == (["Rookie", "Ace"], 20)
    assert saved["tiers"] == [{"name": "Cup", "top": 1, "for": "league", "division": "Ace"}]
    assert manager.read_form(path)["tiers-for"][0] == "league:Ace"
    assert "“Go up” plus “Go down”" in manager.get_form_errors(path, {"league-size": "5"})["league"]
    manager.run_action(path, dict.fromkeys(tier, "") | {"league-period": ""})
    assert api("GET", "/boards/arena").json["league"] is None


def test_a_moderator_views_any_cohort_and_a_move_is_recorded(api, moderator):
    board = api.create_board(league=LEAGUE)
    board.record_plays([("a", 3), ("b", 2), ("c", 1), ("d", 7)])
    path = f"rankings/board/{board.snapshot.id}/"
    assert "gold 0 0 — silver 0 0 — bronze 4 2 1 , 2" in moderator.read_page(f"{path}league/")
    assert "Cohort 2, bronze Rank Player Score Zone Tier 1 d 7 Up" in moderator.read_page(f"{path}league/", cohort=2)
    for query, status in (({"cohort": 3}, 404), ({"cohort": "x"}, 400), ({"period": "all"}, 400)):
        assert moderator.get(f"{path}league/", **query).status_code == status
    assert "player" in moderator.get_form_errors(f"{path}move_player/", player="z", division="gold", reason="Seeded")
    page = moderator.run_action(f"{path}move_player/?player=b", division="gold", reason="Seeded")
    assert "Sits in cohort 1, in bronze. Moved to gold for their next seat." in page
    record = Moderation.objects.get()
    assert (record.actor, record.player, record.after) == ("moderator", "b", {"division": "gold"})
    assert "gold" in moderator.read_page(f"rankings/moderation/{record.pk}/change/")
