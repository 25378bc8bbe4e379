"""A match's logged places, the players' records and their points agree."""

import pytest


def build_sides(places):
    return [{"players": [f"p{index}"], "place": place} for index, place in enumerate(places)]


@pytest.mark.parametrize("source", ["post", "patch", "file"])
@pytest.mark.parametrize(
    ("places", "expected_places"),
    [
        ([None, 2], [None, 1]),
        ([None, None, 3, 4], [None, None, 1, 2]),
        ([1, None, 3], [1, None, 3]),
        ([4, None], [4, None]),
    ],
)
def test_finishers_move_up_if_the_leading_sides_did_not_finish(api, load, source, places, expected_places):
    board = api.create_board(place_points=[10, 6, 4, 2], periods=["all"])
    if source == "file":
        rows = [f"m1,p{index},{place or 'DNF'}\n" for index, place in enumerate(places)]
        load(board, "match,player,place\n" + "".join(rows))
    else:
        first_places = places if source == "post" else range(1, len(places) + 1)
        board("POST", "/matches", {"id": "m1", "sides": build_sides(first_places)}).expect_status(201)
    if source == "patch":
        board("PATCH", "/matches/m1", {"sides": build_sides(places), "reason": "Disqualified"}).expect_status(200)
    assert [side["place"] for side in board.get("/matches")["matches"][0]["sides"]] == expected_places
    for index, place in enumerate(expected_places):
        entry = board.get_entry(f"p{index}")
        assert (entry["score"], entry["won"]) == ([0, 10, 6, 4, 2][place or 0], int(place == 1))
