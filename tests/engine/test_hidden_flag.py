"""The log marks the plays and match sides of hidden players."""


def test_plays_are_marked_while_their_player_is_hidden(api):
    board = api.create_board()
    board.record_play("ana", 1, id="a")
    board.record_play("bo", 1)

    for hidden, expected in ((True, True), (False, None)):
        api("PATCH", "/players/ana", {"hidden": hidden}).expect_status(200)
        assert [play.get("hidden") for play in board.get("/plays")["plays"]] == [None, expected]
        assert board.get("/plays/a").get("hidden") is expected


def test_side_is_marked_for_a_hidden_player_but_not_for_an_erased_one(api):
    board = api.create_board(operator="sum", place_points=[3, 1])
    sides = [{"players": players, "place": 1} for players in (["ana", "bo"], ["cy"], ["di"])]
    board("POST", "/matches", {"id": "m", "sides": sides}).expect_status(201)
    api("PATCH", "/players/bo", {"hidden": True}).expect_status(200)
    api("DELETE", "/players/di").expect_status(204)

    for match in (board.get("/matches")["matches"][0], board.get("/matches/m")):
        assert [side.get("hidden") for side in match["sides"]] == [True, None, None]
