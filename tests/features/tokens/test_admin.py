from rankings.models import BlockedWord, Board
from tests.players import create_guest


def test_the_board_form_turns_client_plays_on_changes_one_limit_and_turns_it_off(manager, api):
    board = api.create_board(operator="best")
    path = f"rankings/board/{Board.objects.get().pk}/change/"
    manager.run_action(
        path, {"client_plays": "on", "client_plays.max_per_second": "2.5", "client_plays.allow": ["claims"]}
    )
    manager.run_action(path, {"client_plays.review_top": "3"})
    assert board.get("")["client_plays"] == {
        "per_minute": 10,
        "max_per_second": 2.5,
        "review_top": 3,
        "allow": ["claims"],
    }
    assert "best" in manager.get_form_errors(path, operator="sum")["client_plays.review_top"]
    manager.run_action(path, client_plays=[])
    assert board.get("")["client_plays"] is None


def test_a_moderator_blocks_and_unblocks_words_for_tokens(moderator, api):
    board, add = api.create_board(public=True, client_plays={}), "rankings/blockedword/add/"
    guest = create_guest(api, "Ana")
    assert "a*b" in moderator.get_form_errors(add, words="Troll\na*b")["words"]
    assert "Blocked 2 new words" in moderator.run_action(add, words="Troll\r\n\r\n big  nose \r\ntroll")
    assert api("POST", "/tokens", {"name": "Tr0ll"}, key=None).expect_status(400).json["code"] == "name_refused"
    assert api("PATCH", "/me", {"name": "Big Nose"}, key=guest.token).expect_status(400).json["code"] == "name_refused"
    assert board.record_play("ben", 1, name="Troll") and board.get_entry("ben")["name"] == "Troll"
    moderator.run_action(f"rankings/blockedword/{BlockedWord.objects.get(word='big nose').pk}/delete/")
    api("PATCH", "/me", {"name": "Big Nose"}, key=guest.token).expect_status(200)
