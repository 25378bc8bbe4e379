"""The API is ordinary DRF: its test client, its URL names and its policy classes all work."""

from rest_framework.permissions import IsAdminUser
from rest_framework.test import APIClient

from rankings.features.boards.api import BoardsView


def create_client(key):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {key}")
    return client


def test_drf_test_client_creates_a_board_and_a_play(api):
    client = create_client(api.key)
    assert client.post("/api/v1/boards", {"slug": "arena"}, format="json").status_code == 201
    response = client.post("/api/v1/boards/arena/plays", {"id": "1", "player": "ana", "score": 5}, format="json")
    assert (response.status_code, response.json()["results"][0]["rank"]) == (201, 1)
    assert APIClient().get("/api/v1/boards/arena/entries").status_code == 401


def test_view_permission_classes_are_enforced(api, monkeypatch):
    monkeypatch.setattr(BoardsView, "permission_classes", [IsAdminUser])
    assert api("GET", "/boards").expect_status(403).json["code"] == "forbidden"


def test_any_content_type_and_host_name_are_accepted(api, settings):
    settings.SECURE_SSL_REDIRECT = True
    for content_type in ("application/x-www-form-urlencoded", "multipart/form-data; boundary=x", "text/plain", ""):
        headers = {"Content-Type": content_type, "Accept": "text/html", "Host": "banzuke.internal"}
        assert (
            api("POST", "/boards", {"slug": f"b{len(content_type)}"}, headers=headers).expect_status(201).json["public"]
            is False
        )
    assert api("POST", "/boards", b"").expect_status(400).json["code"] == "malformed_json"
