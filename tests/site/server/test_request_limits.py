"""The body size limit, the disk budget for bodies, and cookies that the web server cannot read."""

import asyncio
import json
import socket

import pytest

from leaderboard_site.server import requests
from rankings.rules.problems import Busy
from rankings.web.api.parsing import MAX_BODY_BYTES

UPLOAD_PATH = "/admin/rankings/import/add/"
CREATE_SESSIONS = """
import json
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.test import Client
session_keys = {}
for name in ("manager", "viewer", "inactive", "not_staff", "expired", "changed_password"):
    user = User.objects.create_user(name, is_staff=name != "not_staff")
    user.groups.set(Group.objects.filter(name="viewer" if name == "viewer" else "manager"))
    client = Client()
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    session_keys[name] = client.session.session_key
User.objects.filter(username="inactive").update(is_active=False)
User.objects.filter(username="changed_password").update(password="changed")
Session.objects.filter(pk=session_keys["expired"]).update(expire_date="2020-01-01T00:00Z")
print(json.dumps(session_keys))
"""


@pytest.fixture(scope="module")
def session_keys(shared_stack):
    created = json.loads(shared_stack.run("shell", "--no-imports", "-c", CREATE_SESSIONS).stdout)
    return created | {"unknown": "a" * 32, "empty": "", "nul": r'"aaaaaaaa\000"'}


def get_status_before_body(stack, path, session_key, content_length=MAX_BODY_BYTES + 1):
    """Sends only the headers of an upload. The status is 100 if the server starts to read the body."""
    with socket.create_connection(("127.0.0.1", stack.port), timeout=30) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nCookie: sessionid={session_key}\r\nExpect: 100-continue\r\n"
            f"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: {content_length}\r\n\r\n".encode()
        )
        return int(connection.recv(100).split()[1])


def test_only_a_session_that_may_upload_raises_the_body_limit(shared_stack, session_keys):
    statuses = {name: get_status_before_body(shared_stack, UPLOAD_PATH, key) for name, key in session_keys.items()}
    assert statuses == dict.fromkeys(session_keys, 413) | {"manager": 100}
    assert get_status_before_body(shared_stack, "/api/v1/boards", session_keys["manager"]) == 413
    assert get_status_before_body(shared_stack, UPLOAD_PATH, session_keys["manager"], 3 * 2**30) == 413


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_file_over_the_api_limit_is_uploaded(shared_stack, served_api, session_keys, is_chunked):
    csrf_token = "a" * 32
    request = shared_stack.http.build_request(
        "POST",
        UPLOAD_PATH,
        data={"csrfmiddlewaretoken": csrf_token},
        files={"file": ("big.csv", b"x" * MAX_BODY_BYTES)},
    )
    body = request.read()
    headers = {
        "Content-Type": request.headers["Content-Type"],
        "Cookie": f"sessionid={session_keys['manager']}; csrftoken={csrf_token}",
    }
    response = shared_stack.http.post(UPLOAD_PATH, content=iter([body]) if is_chunked else body, headers=headers)
    shared_stack.http.cookies.clear()
    # The form was parsed, and lacks only its board.
    assert (response.status_code, response.text.count("This field is required")) == (200, 1)


class ChunkedProtocol:
    def __init__(self, *chunk_sizes):
        self.chunk_sizes = chunk_sizes

    async def reader(self):
        for size in self.chunk_sizes:
            yield b"x" * size


def read_chunks(*chunk_sizes, authorize_upload=None):
    return asyncio.run(requests.read_body(ChunkedProtocol(*chunk_sizes), {}, authorize_upload))


def test_a_chunked_body_is_authorized_when_it_passes_the_limit():
    async def reject_upload():
        raise PermissionError

    read_chunks(MAX_BODY_BYTES, authorize_upload=reject_upload).close()
    with pytest.raises(PermissionError):
        read_chunks(MAX_BODY_BYTES, 1, authorize_upload=reject_upload)
    assert requests.SpooledBody.total_open_bytes == 0


def test_a_body_counts_against_the_disk_budget_until_it_is_closed(monkeypatch):
    monkeypatch.setattr(requests, "MAX_DISK_BYTES", 1_000_000)
    first_body = read_chunks(600_000)
    with pytest.raises(Busy):
        read_chunks(300_000, 300_000)
    first_body.close()
    first_body.close()
    read_chunks(1_000_000).close()
    assert requests.SpooledBody.total_open_bytes == 0


def test_a_login_with_a_non_ascii_cookie_names_the_cause(shared_stack):
    def post_login(cookie):
        return shared_stack.http.post("/admin/login/", data={"username": "ana"}, headers={"Cookie": cookie.encode()})

    response = post_login(f"city=Zürich; csrftoken={'a' * 32}")
    assert response.status_code == 403 and "cookie with a non-ASCII character" in response.text
    response = post_login("city=Zurich")
    assert response.status_code == 403 and "non-ASCII" not in response.text
