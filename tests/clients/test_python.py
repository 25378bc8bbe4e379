import json
import pickle
import time
from datetime import UTC, datetime

import pytest
from banzuke_client import Banzuke, BanzukeError, verify_webhook
from standardwebhooks import Webhook

from tests.clients.docs_examples import extract_code_blocks
from tests.servers import wait_until

SECRET = "whsec_" + "abcd" * 8
BODY = json.dumps({"type": "awards.finalized", "timestamp": "2026-08-24T01:00:00Z", "data": {"board": "é"}})


def sign_headers(body=BODY, secret=SECRET, age=0):
    """Returns the headers of a webhook, signed by the library that the server signs with."""
    sent_at = int(time.time()) - age
    signature = Webhook(secret).sign("msg_1", datetime.fromtimestamp(sent_at, UTC), body)
    return {"Webhook-Id": "msg_1", "Webhook-Timestamp": str(sent_at), "Webhook-Signature": f"v1,b2xk {signature}"}


def get_raised_error(call, *arguments, **options):
    with pytest.raises(BanzukeError) as raised:
        call(*arguments, **options)
    return raised.value


def test_verify_webhook_returns_the_signed_message():
    assert verify_webhook(SECRET, sign_headers(), BODY.encode()) == {"id": "msg_1", **json.loads(BODY)}


def test_verify_webhook_rejects_invalid_headers_and_secrets():
    for headers in [
        {},
        sign_headers(body="{}"),
        sign_headers(secret="whsec_" + "dcba" * 8),
        sign_headers(age=400),
        sign_headers(age=-400),
        sign_headers() | {"Webhook-Id": "msg_2"},
        sign_headers() | {"Webhook-Timestamp": "9" * 5000},
        sign_headers() | {"Webhook-Signature": "v1,é\udcff"},
    ]:
        assert get_raised_error(verify_webhook, SECRET, headers, BODY.encode()).code == "bad_signature"
    assert get_raised_error(verify_webhook, "", sign_headers(), BODY.encode()).field == "secret"


def test_invalid_input_raises_a_picklable_banzuke_error(stack):
    assert get_raised_error(Banzuke, "localhost:8000").field == "url"
    with Banzuke(stack.url, stack.key, trust_env=False) as banzuke:
        assert get_raised_error(banzuke.play, "demo-sandbox", "ana", float("nan")).code == "invalid"
        assert get_raised_error(banzuke.play, "demo-sandbox", "ana", 1, metadata={1, 2}).code == "invalid"
        error = get_raised_error(banzuke.play, "demo-sandbox", "ana", 1, played_at=datetime(2026, 1, 1))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.status, copy.field, copy.sent["id"], str(copy)) == (400, "played_at", error.sent["id"], str(error))


def test_custom_headers_are_sent_with_the_key(stack):
    sent_requests = []
    options = {"headers": {"X-Trace": "7"}, "event_hooks": {"request": [sent_requests.append]}, "trust_env": False}
    with Banzuke(stack.url, stack.key, **options) as banzuke:
        assert banzuke.request("GET", "/boards")["boards"]
    assert sent_requests[0].headers["X-Trace"] == "7"


def test_friends_may_be_any_collection(stack):
    stack.call_api("POST", "/boards", {"slug": "friends"})
    with Banzuke(stack.url, stack.key, trust_env=False) as banzuke:
        banzuke.play_many("friends", [{"player": "ana", "score": 2}, {"player": "ben", "score": 1}])
        for friends, expected in [({"ben"}, ["ben"]), ("ben", ["ben"]), (set(), []), ((), []), ({}.keys(), [])]:
            assert [entry["player"] for entry in banzuke.entries("friends", player=friends)["entries"]] == expected


def test_server_creates_and_revokes_a_token(stack):
    stack.call_api("POST", "/boards", {"slug": "ghosts", "operator": "best", "keep_replays": 1, "client_plays": {}})
    with Banzuke(stack.url, stack.key, trust_env=False) as server:
        server.play("ghosts", 7, 1, replay=b"\0\xff")
        with Banzuke(stack.url, server.create_token(7)["token"], trust_env=False) as device:
            assert (device.replay("ghosts", 7), device.replay("ghosts", 8)) == (b"\0\xff", None)
            assert device.request("GET", "/me")["player"] == "7"
            server.revoke_tokens(7)

            def is_rejected():
                try:
                    return not device.entries("ghosts")
                except BanzukeError as error:
                    return error.code == "unauthorized"

            assert wait_until(is_rejected)


def test_docs_django_views_rank_a_score_and_verify_a_webhook(stack, settings, rf, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings.BANZUKE_URL, settings.BANZUKE_KEY, settings.BANZUKE_WEBHOOK_SECRET = stack.url, stack.key, SECRET
    stack.call_api("POST", "/boards", {"slug": "quiz"})
    views = {"__name__": "views"}
    exec(next(block for block in extract_code_blocks("client-python.md", "python", stack) if "django" in block), views)

    class Attempt:
        pk, user_id, points = 1, 42, 7

    assert views["report"](Attempt) == views["report"](Attempt) == 1
    assert stack.call_api("GET", "/boards/quiz/players/42")["entry"]["score"] == 7
    for headers, status in [(sign_headers(), 204), (sign_headers(body="{}"), 403)]:
        request = rf.post("/", BODY, "application/json", headers=headers)
        assert views["webhook"](request).status_code == status
    views["banzuke"].close()
