import json
import random
from decimal import Decimal

import pytest
from django.apps import apps
from django.db import connection

from rankings.engine.verify import find_differences
from rankings.engine.write import rebuild
from rankings.features.awards.period_ends import end_periods
from rankings.features.history.sampling import sample_board
from rankings.features.matches import rating
from rankings.models import RatingStep, Standing

JANUARY = "2026-01-{:02}T12:00:00Z".format


def build_match(winner, loser, match_id, day=None, **fields):
    sides = [{"players": [winner], "place": 1}, {"players": [loser], "place": 2}]
    return {"id": match_id, "sides": sides, "played_at": day and JANUARY(day)} | fields


def send_matches(board, *matches):
    return board("POST", "/matches", list(matches) if matches[1:] else matches[0]).expect_status(200, 201).json


def patch_match(board, match_id, **change):
    return board("PATCH", f"/matches/{match_id}", change | {"reason": "test"})


def find_models_containing(text):
    model_names = []
    with connection.cursor() as cursor:
        for model in apps.get_models():
            cursor.execute(f'SELECT * FROM "{model._meta.db_table}"')
            cells = [bytes(cell) if isinstance(cell, memoryview) else cell for row in cursor for cell in row]
            if text in json.dumps(cells, default=repr).lower():
                model_names.append(model.__name__)
    return model_names


@pytest.fixture
def rated_board(api):
    board = api.create_board(operator="rating", periods=["all", "month"])
    send_matches(
        board, build_match("ana", "ben", "m1", 1), build_match("ben", "cy", "m2", 2), build_match("ana", "cy", "m3", 3)
    )
    assert board.list_rows() == [(1, "ana", 1530), (2, "ben", 1501), (3, "cy", 1469)]
    return board


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ({"place_points": [3], "operator": "best"}, "place_points"),
        ({"place_points": ["0.5"]}, "place_points"),
        ({"place_points": [3], "order": "low"}, "order"),
        ({"place_points": [3], "segments": ["country"]}, "segments"),
        ({"place_points": [3], "min_score": 0}, "min_score"),
        ({"place_points": [3], "client_plays": {}}, "client_plays"),
        ({"place_points": [3], "tiebreaks": [{"name": "cards"}]}, "tiebreaks"),
        ({"place_points": [3], "draw_points": 4}, "draw_points"),
        ({"draw_points": 1}, "draw_points"),
        ({"countback": 3}, "countback"),
        ({"count_best": 3, "operator": "best"}, "count_best"),
        ({"count_best": 3, "teams": True}, "count_best"),
        ({"rating": {"system": "elo"}}, "rating"),
        ({"operator": "rating", "teams": True}, "teams"),
        ({"operator": "rating", "tiebreaks": [{"name": "scored"}]}, "tiebreaks"),
        ({"operator": "rating", "rating": {"k": 0}}, "rating.k"),
        ({"operator": "rating", "rating": {"system": "openskill", "k": 20}}, "rating"),
    ],
)
def test_inconsistent_rules_are_rejected(api, rules, field):
    assert api("POST", "/boards", {"slug": "club"} | rules).expect_status(400).json["field"] == field


def test_invalid_match_rejects_its_list_and_reports_its_field(api):
    board = api.create_board(place_points=[3], tiebreaks=[{"name": "scored"}])
    a, b = {"players": ["a"]}, {"players": ["b"]}
    for invalid_fields, field in [
        ({"sides": [a | {"place": 1}]}, "sides"),
        ({"sides": [a | {"place": 1}, a | {"place": 2}]}, "sides"),
        ({"sides": [a, b]}, "place"),
        ({"sides": [a | {"place": 1}, b]}, "place"),
        ({"sides": [a | {"points": 1}, b]}, "points"),
        ({"sides": [a | {"points": 1.5}, b | {"points": 1}]}, "points"),
        ({"sides": [a | {"points": "NaN"}, b | {"points": 1}]}, "points"),
        ({"sides": [{"players": list(range(200)), "place": 1}, b | {"place": 2}]}, "sides"),
        ({"names": {"stranger": "S"}}, "names"),
        ({"played_at": "2999-01-01T00:00:00Z"}, "played_at"),
    ]:
        error = (
            board("POST", "/matches", [build_match("a", "b", "good"), build_match("a", "b", "bad") | invalid_fields])
            .expect_status(400)
            .json
        )
        assert (error["field"], error["index"]) == (field, 1)
    assert board.get("/matches")["matches"] == []


def test_board_cannot_mix_or_switch_between_matches_and_plays(api, rated_board):
    scores = api.create_board()
    scores.record_play("ana", 1)
    scores("POST", "/matches", build_match("a", "b", "m")).expect_status(400)
    rated_board.send_play("ana", 1).expect_status(400)
    rated_board("PATCH", "/plays/m1", {"voided": True, "reason": "x"}).expect_status(400)
    for board, operator in ((scores, "rating"), (rated_board, "sum")):
        assert board("PATCH", "", {"operator": operator}).expect_status(400).json["code"] == "would_lose_data"
    assert (
        rated_board("PATCH", "", {"operator": "sum", "place_points": [2, 1]}).expect_status(200).json["rating"] is None
    )
    assert rated_board.list_rows() == [(1, "ana", 4), (2, "ben", 3), (3, "cy", 2)]


def test_places_after_a_draw_are_skipped_and_gaps_are_kept(api):
    board = api.create_board(place_points=[10, 6, 4, 2, 1], teams=True)
    places = {"a": 1, "b": 1, "c": 2, "d": 5}
    sides = [{"players": [player], "place": place, "team": "red"} for player, place in places.items()]
    send_matches(board, {"id": "race", "sides": sides, "names": {"d": "Di"}, "metadata": {"track": "north"}})
    assert board.list_rows() == [(1, "a", 8), (2, "b", 8), (3, "c", 4), (4, "d", 1)]
    last = board.get_entry("d", include="metadata")
    assert (last["name"], last["metadata"], last["lost"]) == ("Di", {"track": "north"}, 1)
    (team,) = board.get("/entries", of="teams")["entries"]
    assert (team["score"], "played" in team) == (21, False)
    patch_match(board, "race", voided=True).expect_status(200)
    assert board.list_rows() == board.list_rows(of="teams") == []


def test_a_merge_of_a_points_board_adds_up_scores_and_shows_no_record(api, work):
    board = api.create_board(place_points=[3, 1], periods=["day"])
    send_matches(board, build_match("a", "b", "1", 1), build_match("a", "b", "2", 2))
    board("POST", "/merges", {"slug": "two", "period": "day", "weights": [1, 1], "until": "2026-01-02"}).expect_status(
        201
    )
    work()
    entries = board.get("/entries", period="merge:two")["entries"]
    assert [(entry["score"], "played" in entry) for entry in entries] == [(6, False), (2, False)]


def test_equal_ratings_from_one_match_still_get_ranks_of_their_own(api):
    board = api.create_board(operator="rating", keep_top=3)
    sides = [{"players": ["a", "b"], "place": 1}, {"players": ["c", "d"], "place": 2}]
    reply = send_matches(board, {"id": "doubles", "sides": sides, "metadata": 7})
    assert [(each["player"], each["results"][0]["rank"]) for each in reply["players"]] == list(
        zip("abcd", (1, 2, 3, 4), strict=True)
    )
    assert board.get_entry("b", include="metadata")["metadata"] == 7


def test_matches_are_listed_by_cursor(rated_board):
    for player, ids in ((None, ["m3", "m2", "m1"]), ("cy", ["m3", "m2"])):
        query, listed_ids = {"limit": 1} | ({"player": player} if player else {}), []
        while query.get("cursor", True):
            page = rated_board.get("/matches", **query)
            listed_ids += [match["id"] for match in page["matches"]]
            query["cursor"] = page["next_cursor"]
        assert listed_ids == ids


def test_correction_is_audited_and_survives_a_retry(api, rated_board):
    assert (
        patch_match(rated_board, "m1", sides=build_match("di", "ben", "")["sides"]).expect_status(200).json["corrected"]
    )
    rows = rated_board.list_rows()
    assert (
        send_matches(rated_board, build_match("ana", "ben", "m1", 1))["duplicate"] and rated_board.list_rows() == rows
    )
    rated_board("POST", "/matches", build_match("cy", "ben", "m1")).expect_status(409)
    (record,) = api("GET", "/moderation").json["records"]
    assert [record[state]["sides"][0]["players"] for state in ("before", "after")] == [["ana"], ["di"]]


def test_erasure_leaves_an_anonymous_side_and_no_trace(api, rated_board):
    erased_player = "zebulon"
    send_matches(
        rated_board,
        build_match(
            erased_player,
            "ana",
            f"{erased_player}-v-ana",
            4,
            names={erased_player: "Zeb"},
            metadata={"host": erased_player},
        ),
    )
    send_matches(rated_board, build_match("ben", erased_player, "m5", 5))
    patch_match(rated_board, "m5", sides=build_match("ben", "cy", "")["sides"]).expect_status(200)
    others = [row[1:] for row in rated_board.list_rows() if row[1] != erased_player]
    assert len(api("GET", f"/player-data/{erased_player}").json["boards"][0]["matches"]) == 1
    api("DELETE", f"/players/{erased_player}").expect_status(204)
    assert send_matches(rated_board, build_match(erased_player, "ana", f"{erased_player}-v-ana", 4))["duplicate"]
    rebuild.rebuild_board(rated_board.snapshot.id)
    assert [row[1:] for row in rated_board.list_rows()] == others
    assert rated_board.get("/matches", player="ana")["matches"][0]["sides"][0]["players"] == [None]
    assert api("GET", "/players", hidden=True).json["total"] == 0
    assert find_models_containing("zeb") == []
    patch_match(rated_board, f"{erased_player}-v-ana", voided=True).expect_status(200)
    assert rated_board.get_entry("ana")["score"] == 1530


def test_background_recomputation_serves_old_ratings_and_delays_awards(api, work, clock, monkeypatch):
    board = api.create_board(operator="rating", periods=["day"], tiers=[{"name": "gold", "top": 1}], finalize_after=0)
    send_matches(
        board, build_match("cheat", "ana", "m1"), build_match("cheat", "ben", "m2"), build_match("ana", "ben", "m3")
    )
    monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 2)
    old = board.list_rows()
    assert patch_match(board, "m1", voided=True).expect_status(200).json["pending"]
    patch_match(board, "m2", voided=True).expect_status(200)
    assert board.list_rows() == old
    assert send_matches(board, build_match("cy", "di", "m4"))["pending"] and board.get_entry("cy")["score"] == 1516
    clock.set_time("01-10T00:01")
    end_periods(board.snapshot.id)
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    work()
    clock.set_time("01-10T00:10")
    work()
    assert [award["player"] for award in board.get("/awards", period="2090-01-09")["awards"]] == ["ana"]


def test_ratings_are_served_during_a_background_rebuild(rated_board, work, monkeypatch):
    monkeypatch.setattr(rebuild, "INLINE_REBUILD_LIMIT", 0)
    rated_board("PATCH", "", {"rating": {"k": 100, "start": 0}}).expect_status(200)
    send_matches(rated_board, build_match("di", "ed", "m4"))
    assert (rated_board.get("/entries")["refolding"], rated_board.get_entry("di")["score"]) == (True, 1516)
    work()
    assert [rated_board.get_entry(player)["score"] for player in ("ana", "di")] == [85, 50]
    assert list(find_differences(rated_board.snapshot)) == []


def test_verify_finds_wrong_ratings_and_rebuild_repairs_them(rated_board):
    rows, standings = rated_board.list_rows(), Standing.objects.filter(ranking__period="all")
    standings.filter(entrant="ana").update(tally=standings.get(entrant="cy").tally)
    RatingStep.objects.order_by("pk").last().delete()
    differences = list(find_differences(rated_board.snapshot))
    assert "all: 'ana' has 1469 after 2 matches, and the log gives 1530 after 2 matches" in differences
    assert "2026-01: 1 matches are stored with ratings that the log does not give" in differences
    rebuild.rebuild_board(rated_board.snapshot.id)
    assert (list(find_differences(rated_board.snapshot)), rated_board.list_rows()) == ([], rows)


@pytest.mark.parametrize("order", ["high", "low"])
def test_count_best_is_independent_of_play_order(api, order):
    board, rng = (
        api.create_board(count_best=3, order=order, decimals=1, periods=["all"], ties="shared"),
        random.Random(order),
    )
    scores = {f"p{n}": [Decimal(rng.randint(-9, 9)) / 2 for _ in range(n)] for n in range(1, 9)}
    plays = [
        {"id": f"{player}-{n}", "player": player, "score": str(score), "played_at": JANUARY(rng.randint(1, 9))}
        for player, player_scores in scores.items()
        for n, score in enumerate(player_scores)
    ]
    board("POST", "/plays", rng.sample(plays, len(plays))).expect_status(200)
    assert list(find_differences(board.snapshot)) == []
    best = max(range(8), key=lambda n: scores["p8"][n] * (1 if order == "high" else -1))
    board("PATCH", f"/plays/p8-{best}", {"voided": True, "reason": "x"}).expect_status(200)
    del scores["p8"][best]
    assert {player: score for _, player, score in board.list_rows()} == {
        player: sum(sorted(player_scores, reverse=order == "high")[:3])
        for player, player_scores in scores.items()
        if order == "high" or len(player_scores) >= 3
    }


def test_recomputation_delays_manual_finalization_and_the_final_sample(api, work, clock, monkeypatch):
    board = api.create_board(
        operator="rating", periods=["day"], tiers=[{"name": "gold", "top": 1}], finalize_after=None
    )
    send_matches(
        board, build_match("cheat", "ana", "m1"), build_match("ben", "cy", "m2"), build_match("di", "ed", "m3")
    )
    work()
    monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 2)
    clock.set_time("01-10T00:01")
    assert patch_match(board, "m1", voided=True).expect_status(200).json["pending"]
    assert board("POST", "/awards/finalize", period="2090-01-09").expect_status(503).json["code"] == "replaying"
    sample_board(board.snapshot.id)
    for minute in (2, 4):  # The first tick recomputes the ratings, and the second takes the postponed sample.
        clock.set_time(f"01-10T00:0{minute}")
        work()
    board("POST", "/awards/finalize", period="2090-01-09").expect_status(200)
    assert [award["player"] for award in board.get("/awards", period="2090-01-09")["awards"]] == ["ben"]
    last = board.get("/history", period="2090-01-09")["points"][-1]
    assert (last["at"][:16], last["top"][0]["player"]) == ("2090-01-10T00:00", "ben")


def test_player_removed_by_a_correction_can_be_erased_during_recomputation(api, rated_board, monkeypatch):
    send_matches(rated_board, build_match("zebulon", "ana", "m0", played_at="2025-12-31T12:00:00Z"))
    monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 2)
    assert (
        patch_match(rated_board, "m0", sides=build_match("di", "ana", "")["sides"]).expect_status(200).json["pending"]
    )
    api("DELETE", "/players/zebulon").expect_status(204)
    assert "zebulon" not in [player for _, player, _ in rated_board.list_rows()]
    assert find_models_containing("zeb") == []


def test_a_league_follows_a_corrected_match_and_shows_each_record(api, clock):
    league = {"period": "week", "divisions": ["low", "high"], "size": 4, "promote": 1, "demote": 1}
    board = api.create_board(place_points=[3], league=league)
    send_matches(board, build_match("zebulon", "ben", "m1"))
    patch_match(board, "m1", sides=build_match("ana", "ben", "")["sides"]).expect_status(200)
    assert list(find_differences(board.snapshot)) == []
    api("DELETE", "/players/zebulon").expect_status(204)
    assert find_models_containing("zeb") == []
    for time in ("01-10T12:00", "01-17T12:00"):  # during the period, and after settlement
        clock.set_time(time)
        entries = board.get("/league/ana", period="2090-W02")["entries"]
        columns = ("player", "score", "played", "won", "drawn", "lost")
        assert [[entry[name] for name in columns] for entry in entries] == [
            ["ana", 3, 1, 1, 0, 0],
            ["ben", 0, 1, 0, 0, 1],
        ]


def test_erasure_redacts_a_match_id_in_an_opponents_audit_record(api, rated_board):
    send_matches(
        rated_board, build_match("cheat", "zebulon", "cheat-v-zebulon", 4), build_match("cheat", "ana", "m5", 5)
    )
    rated_board("POST", "/voids", {"player": "cheat", "period": "all", "reason": "test"}).expect_status(200)
    api("DELETE", "/players/zebulon").expect_status(204)
    assert find_models_containing("zeb") == []
    (record,) = api("GET", "/moderation", player="cheat").json["records"]
    assert [rated_board.get(f"/matches/{match_id}")["voided"] for match_id in record["before"]["plays"]] == [True, True]


def test_tiebreaks_cannot_be_added_over_fractional_points(api):
    board, tiebreaks = api.create_board(place_points=[2]), {"tiebreaks": [{"name": "scored"}]}
    send_matches(board, {"id": "m1", "sides": [{"players": ["a"], "points": 2.5}, {"players": ["b"], "points": 1.5}]})
    error = board("PATCH", "", tiebreaks).expect_status(400).json
    assert (error["code"], "'m1'" in error["detail"]) == ("would_lose_data", True)
    patch_match(
        board, "m1", sides=[{"players": ["a"], "points": 5}, {"players": ['"points":"'], "points": 3}]
    ).expect_status(200)
    board("PATCH", "", tiebreaks).expect_status(200)
    assert board.get_entry("a")["tiebreaks"] == {"scored": 5}
