from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rankings.audit import Moderator
from rankings.engine import verify
from rankings.features.awards import finalization
from rankings.features.imports.undoing import request_undo, run_undo
from rankings.models import Import, SearchTerm
from tests.features.awards.conftest import GOLD, SILVER, THEN, claim_award, finalize_period, list_awards, list_winners
from tests.features.moderation.test_moderation import dump_sql_and_redis
from tests.features.review.conftest import create_reviewed_board, list_review_queue
from tests.players import create_player_token


def request_merge(api, player="old", into="new", **fields):
    return api("POST", "/player-merges", {"player": player, "into": into} | fields)


@pytest.mark.parametrize("rules", [{"teams": True}, {"operator": "best"}, {"operator": "last"}, {"operator": "ratio"}])
def test_a_merged_board_is_as_if_one_player_had_sent_everything(api, rules):
    merged, plain = (api.create_board(segments=["country"], **rules) for _ in range(2))
    plays = [("old", 6, 3), ("new", 4, 1), ("rival", 8, 2), ("old", 2, 20), ("new", 10, 10), ("old", 12, 2)]
    for number, (player, score, day) in enumerate(plays):
        if number == 4:
            request_merge(api).expect_status(200)
        fields = {"at": f"2026-01-{day:02}T00:00:00Z", "team": "reds", "segments": {"country": f"c{day % 2}"}}
        merged.record_play(player, score, **fields)
        plain.record_play(player.replace("old", "new"), score, **fields)
    queries = [{}, {"period": "2026-W01"}, {"segment": "country:c0"}] + [{"of": "teams"}] * ("teams" in rules)
    for query in queries:
        assert merged.get("/entries", **query)["entries"] == plain.get("/entries", **query)["entries"]
    assert not list(verify.find_differences(merged.snapshot))


def test_retries_of_either_id_stay_duplicates(api):
    board = api.create_board()
    board.record_play("old", 3, id="before")
    request_merge(api).expect_status(200)
    board.record_play("old", 4, id="after")
    for player in ("old", "new"):
        assert board.send_play(player, 3, id="before").expect_status(200).json["results"][0]["score"] == 7
    both = [{"id": "after", "player": "old", "score": 4}, {"id": "next", "player": "old", "score": 1}]
    assert board("POST", "/plays", both).json == {"accepted": 1, "duplicates": 1}
    board.send_play("rival", 3, id="before").expect_status(409)
    assert board.list_rows() == [(1, "new", 8)]


def test_merges_are_idempotent_transitive_and_validated(api):
    board = api.create_board()
    board.record_plays([("a", 1), ("b", 2), ("c", 4)])
    for _ in range(2):
        assert request_merge(api, "a", "b", reason="Signed up").expect_status(200).json["player"] == "b"
    assert request_merge(api, "a", "c").expect_status(409).json["code"] == "already_merged"
    request_merge(api, "c", "c").expect_status(400)
    request_merge(api, "nobody", "unmade").expect_status(404)
    api("GET", "/player-data/unmade").expect_status(404)
    request_merge(api, "b", "c").expect_status(200)
    board.record_play("a", 8)
    assert board.list_rows() == [(1, "c", 15)]
    records = api("GET", "/moderation", player="c").json["records"]
    assert [(record["before"], record["reason"]) for record in records] == [
        ({"player": "b"}, ""),
        ({"player": "a"}, "Signed up"),
    ]


def test_a_merge_that_would_overflow_changes_nothing(api):
    first, second = api.create_board(), api.create_board()
    first.record_play("old", 1)
    second.record_plays([("old", 2**53 - 1), ("new", 1)])
    assert request_merge(api).expect_status(400).json["code"] == "out_of_range"
    assert (first.list_rows(), len(second.list_rows())) == ([(1, "old", 1)], 2)


@pytest.mark.parametrize("marked", ["old", "new"])
def test_the_target_inherits_hidden_and_name_locked(api, marked):
    board = api.create_board(teams=True)
    board.record_plays([("old", 1), ("new", 2), ("rival", 4)], team="reds")
    api("PATCH", f"/players/{marked}", {"hidden": True, "name_locked": True}).expect_status(200)
    merged = request_merge(api).expect_status(200).json
    assert merged["hidden"] and merged["name_locked"]
    assert (board.list_rows(), board.list_rows(of="teams")) == ([(1, "rival", 4)], [(1, "reds", 4)])
    assert api("GET", "/players", hidden="true").json["total"] == 1
    api("PATCH", "/players/old", {"hidden": False}).expect_status(200)
    assert (board.list_rows()[1], board.list_rows(of="teams")) == ((2, "new", 3), [(1, "reds", 7)])


def test_a_merge_finds_search_terms_by_player_and_not_by_board(api, work):
    shared, own = api.create_board(), api.create_board()
    shared.record_plays([("old", 1), ("new", 2)])
    own.record_play("old", 3)
    work()
    with CaptureQueriesContext(connection) as captured:
        request_merge(api).expect_status(200)
    statements = [query["sql"] for query in captured if '"rankings_searchterm"' in query["sql"]]
    assert any(statement.startswith("DELETE") for statement in statements)
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(f"{connection.ops.explain_query_prefix()} {statement}")
            assert "term_by_start" not in str(cursor.fetchall()), statement
    terms = SearchTerm.objects.order_by("board_id").values_list("board_id", "entrant")
    assert list(terms) == [(shared.snapshot.id, "new"), (own.snapshot.id, "new")]


def test_names_search_and_weighted_merges_are_updated(api, http, work):
    board = api.create_board(public=True)
    board.record_play("old", 3, name="Zoe Berg")
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1]}).expect_status(201)
    work()
    assert request_merge(api).json["name"] == "Zoe Berg"
    assert board.list_rows(period="merge:form") == []
    work()
    assert board.list_rows(period="merge:form") == [(1, "new", 3)]
    assert "Zoe Berg" in http.get(f"/boards/{board.slug}/?q=berg", follow_redirects=True).text
    board.record_play("account", 1, name="Zed")
    assert request_merge(api, "new", "account").json["name"] == "Zed"
    exported = api("GET", "/player-data/old").json
    assert (exported["merged_ids"], exported["earlier_names"]) == (["new", "old"], ["Zoe Berg"])


@pytest.mark.parametrize("erased", ["guest-one", "account-one"])
def test_erasure_covers_both_ids(api, load, erased):
    board, rows = api.create_board(tiers=[GOLD], client_plays={}), "player,name,score\nguest-one,Quentin,5\nrival,,1\n"
    load(board, rows, played_at=THEN)
    device = create_player_token(api, "guest-one")
    finalize_period(board)
    claim_award(api, list_awards(board)[0]).expect_status(200)
    api("PATCH", "/players/rival", {"name": "Rival", "reason": "Friend of guest-one"}).expect_status(200)
    request_merge(api, "guest-one", "account-one").expect_status(200)
    api("DELETE", f"/players/{erased}").expect_status(204)
    assert not [word for word in ("guest-one", "account-one", "Quentin") if word in dump_sql_and_redis()]
    device.send_play(board, 1).expect_status(401)
    load(board, rows.replace(",5", ",6"), played_at=THEN, earlier="replace")
    assert board.list_rows() == [(1, "rival", 1)]


def test_only_the_better_held_play_stays_in_the_review_queue(api):
    board = create_reviewed_board(api)
    old, new = create_player_token(api, "old"), create_player_token(api, "new")
    old.send_play(board, 9, id="record").expect_status(202)
    new.send_play(board, 5).expect_status(202)
    request_merge(api).expect_status(200)
    assert old.send_play(board, 9, id="record").expect_status(202).json["duplicate"]
    assert list_review_queue(board) == [("new", 9)]


def test_a_run_completes_with_a_token_cached_before_the_merge(api, monkeypatch):
    board = api.create_board(client_plays={"max_per_second": 10})
    old = create_player_token(api, "old")
    run = board("POST", "/runs", key=old.token).json
    monkeypatch.setattr("rankings.auth.token_cache.publish_token_change", lambda digests: None)
    request_merge(api).expect_status(200)
    old.send_play(board, 0, id=run["id"]).expect_status(201)
    assert board.list_rows() == [(1, "new", 0)]


def test_a_guest_who_has_not_played_can_be_merged(api):
    board = api.create_board(public=True, client_plays={})
    guest = api("POST", "/tokens", {"name": "Ana"}, key=None).json
    request_merge(api, guest["player"]).expect_status(200)
    board("POST", "/plays", {"id": "1", "score": 2}, key=guest["token"]).expect_status(201)
    assert board.list_rows() == [(1, "new", 2)]


def test_the_earlier_seat_and_the_higher_division_stay(api, clock):
    board = api.create_board(
        league={"period": "week", "divisions": ["low", "high"], "size": 2, "promote": 1, "demote": 0}
    )
    board.record_plays([("old", 9), ("rival", 5), ("new", 1)])
    clock.set_time("01-16T12:00")
    request_merge(api).expect_status(200)
    assert [entry["player"] for entry in board.get("/league/new", period="2090-W02")["entries"]] == ["new", "rival"]
    board.record_play("old", 2)
    table = board.get("/league/new")
    assert (table["division"], [entry["player"] for entry in table["entries"]]) == ("high", ["new"])
    assert not list(verify.find_differences(board.snapshot))


@pytest.fixture
def finalized_board(api):
    board = api.create_board(tiers=[GOLD, SILVER])
    board.record_plays([("old", 30), ("new", 20), ("rival", 10)], THEN)
    finalize_period(board)
    return board


@pytest.mark.parametrize("claimant", [0, 1])
def test_a_claim_by_either_counts_for_both(api, finalized_board, claimant):
    paid = list_awards(finalized_board)[claimant]
    claim_award(api, paid).expect_status(200)
    request_merge(api).expect_status(200)
    for _ in range(2):
        assert api("GET", "/awards", player="new", claimed="false").json["awards"] == []
        listed_award = list_awards(finalized_board)[0]
        assert (listed_award["player"], listed_award["tier"], listed_award["claim"]["tier"]) == (
            "new",
            "gold",
            paid["tier"],
        )
        claim_award(api, listed_award, "second").expect_status(409)
        claim_award(api, paid).expect_status(200)
        finalize_period(finalized_board, top_ups="none")
    assert list_winners(finalized_board) == [("new", "gold"), ("rival", "silver")]


def test_a_claim_after_the_merge_persists_in_the_next_revision(api, finalized_board):
    gold, silver = list_awards(finalized_board)
    request_merge(api).expect_status(200)
    assert list_winners(finalized_board) == [("new", "gold")]
    claim_award(api, gold).expect_status(200)
    claim_award(api, silver, "second").expect_status(409)
    finalize_period(finalized_board)
    claim_award(api, list_awards(finalized_board)[0], "second").expect_status(409)


def test_a_merge_during_finalization_is_applied_to_the_list(api, monkeypatch):
    board, write = api.create_board(tiers=[GOLD]), finalization._write_list
    board.record_play("old", 1, THEN)
    monkeypatch.setattr(
        finalization, "_write_list", lambda *args: request_merge(api).expect_status(200) and write(*args)
    )
    finalize_period(board)
    assert list_winners(board) == [("new", "gold")]


@pytest.mark.parametrize("ids", [True, False])
def test_files_that_name_the_old_id_can_be_repeated_replaced_and_undone(api, load, ids):
    def build_csv(*rows):
        lines = [f"r{number},{player},{score},{THEN}" for number, (player, score) in enumerate(rows)]
        return "\n".join(["id,player,score,played_at" if ids else "row,player,score,played_at", *lines])

    board = api.create_board()
    load(board, build_csv(("old", 1), ("new", 10)))
    load(board, build_csv(("old", 2), ("new", 10)), earlier="replace")
    request_merge(api).expect_status(200)
    load(board, build_csv(("old", 2), ("new", 10)))
    assert board.list_rows() == [(1, "new", 12)]
    load(board, build_csv(("old", 4), ("new", 10), ("old", 100)), earlier="replace")
    assert board.list_rows() == [(1, "new", 114)]
    totals = []
    for record in Import.objects.active().order_by("-pk"):
        request_undo(record, Moderator("tester"), by_worker=False)
        run_undo(record.pk)
        totals += board.list_rows()
    assert (totals[0], totals[-1], board.list_rows()) == ((1, "new", 12), (1, "new", 11), [])
    assert not list(verify.find_differences(board.snapshot))


def test_plays_that_race_a_merge_all_count_once_for_the_new_player(api):
    boards = [api.create_board(), api.create_board()]
    boards[0].record_play("old", 1)

    def send_request(number):
        try:
            if number == 12:
                return request_merge(api).status
            return boards[number % 2].send_play("old" if number % 3 else "new", 1).status
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send_request, range(30))) == {200, 201}
    assert [board.list_rows() for board in boards] == [[(1, "new", 15)]] * 2
