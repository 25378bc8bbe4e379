def test_renaming_locks_the_name_unless_the_checkbox_is_cleared(manager, api):
    board = api.create_board()
    board.record_play("a", 1, name="Rude")
    assert "Name lock" in manager.run_action("players/player/a/rename/", name="Player 5", reason="Rude")
    board.record_play("a", 1, name="Ruder")
    assert board.get_entry("a")["name"] == "Player 5"
    manager.run_action("players/player/a/rename/", name_locked=[], reason="Forgiven")
    board.record_play("a", 1, name="Polite")
    assert board.get_entry("a")["name"] == "Polite"


def test_a_tester_is_hidden_before_playing(manager, api):
    manager.run_action("players/player/add/", player="qa", reason="Tester")
    board = api.create_board()
    board.record_plays([("qa", 9), ("a", 1)])
    assert board.list_rows() == [(1, "a", 1)]


def test_a_no_op_action_reports_no_change(manager, api):
    board = api.create_board()
    board.record_play("a", 1)
    assert "Nothing was changed" in manager.run_action("players/player/a/rename/", name_locked=[], reason="None")
    response = manager.submit_form(f"players/player/a/void/?board={board.slug}", period="2020-W01", reason="None")
    assert "no play of theirs" in response.text
