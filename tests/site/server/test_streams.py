import pytest

from tests.servers import Stack, wait_until
from tests.site.server.conftest import Stream


def test_each_event_equals_the_reply_of_the_equivalent_read(served_api, open_stream):
    board = served_api.create_board(public=True)
    board.record_play("ana", 5)
    top, friends = open_stream(board, limit=1), open_stream(board, player=["ben", "cy"])
    lookup = open_stream(board, player="ben", around=1)
    assert top.reply.headers["Content-Type"] == "text/event-stream"
    assert top.read_event() == board.get("/entries", limit=1)
    assert (friends.read_event()["entries"], lookup.read_event()["code"]) == ([], "not_ranked")

    board.record_play("ben", 9)
    assert top.read_event() == board.get("/entries", limit=1)
    assert friends.read_event() == board.get("/entries", player=["ben", "cy"])
    assert lookup.read_event() == board.request_player("ben", around=1).json


def test_events_are_coalesced_ordered_and_never_repeated(served_api, open_stream):
    board = served_api.create_board(public=True, periods=["all"])
    board.record_plays([("ana", 1000), ("ben", 0)])
    stream, scores = open_stream(board, limit=1), []
    for player in ["ben"] * 20 + ["ana"] * 100:
        board.record_play(player, 1)
    while 1100 not in scores:
        scores.append(stream.read_event()["entries"][0]["score"])
    assert scores == sorted(set(scores)) and len(scores) < 100


def test_a_stream_ends_only_when_its_caller_loses_access(shared_stack, served_api, open_stream):
    board, key = served_api.create_board(public=True), shared_stack.create_key("read")
    keyless, keyed, other = open_stream(board), open_stream(board, key), open_stream(board, shared_stack.key)
    assert all(stream.read_event()["total"] == 0 for stream in (keyless, keyed, other))
    board("PATCH", "", {"public": False}).expect_status(200)
    assert keyless.read_event() is None
    board.record_play("ana", 1)
    assert keyed.read_event()["total"] == other.read_event()["total"] == 1
    shared_stack.run("shell", "-c", f"ApiKey.objects.filter(prefix='{key[:9]}').delete()")
    assert keyed.read_event() is None
    board("DELETE").expect_status(204)
    assert other.read_event() is None


@pytest.mark.parametrize(
    ("query", "status"),
    [({"around": 1}, 400), ({"period": "month"}, 400), ({"include": "metadata"}, 401), ({"period": "merge:x"}, 404)],
)
def test_a_stream_is_rejected_with_the_status_of_the_equivalent_read(served_api, open_stream, query, status):
    assert open_stream(served_api.create_board(public=True), **query).reply.status_code == status


def test_the_stream_limit_per_address_spans_all_processes(served_api, open_stream):
    board = served_api.create_board()
    streams = [open_stream(board, served_api.key, "203.0.113.2") for _ in range(41)]
    assert [stream.reply.status_code for stream in streams] == [200] * 40 + [429]
    assert open_stream(board, served_api.key, "203.0.113.3").read_event()["total"] == 0
    streams[0].client.close()
    wait_until(lambda: open_stream(board, served_api.key, "203.0.113.2").reply.status_code == 200)


def test_open_streams_do_not_block_shutdown(new_database_url):
    with Stack("--demo", DATABASE_URL=new_database_url()) as stack:
        stream = Stream(f"{stack.url}/api/v1/boards/demo-time-trial/stream")
        assert stream.read_event()["total"] == 200
        assert stack.stop() == 0
        # If the process had been killed, reading to the end would raise a protocol error.
        while stream.read_event():
            pass
        stream.client.close()
