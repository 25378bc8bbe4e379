"""Authorization: every operation in the OpenAPI document, against each kind of caller."""

import pytest

from rankings.web.api.schema import EXAMPLES, build_document
from tests.fixtures import BoardApi
from tests.players import create_guest, create_player_token, create_scoped_key

# The operations act on the board `arena` and the player `ana`. The "restricted" key can access only that board,
# and\nthe "foreign" key only another. Both have the admin scope, and the tokens that they create are `ana`'s.
ADMIN = {"admin"}
BOARD_ADMIN = ADMIN | {"restricted key"}
WRITE = BOARD_ADMIN | {"write"}
READ = WRITE | {"read"}
FOREIGN = {"foreign key"}
KEY_TOKENS = {"token", "restricted token", "foreign token"}
TOKENS = KEY_TOKENS | {"guest"}
EVERYONE = READ | FOREIGN | TOKENS | {"none"}

# Allowed callers by kind of board.
READERS = {
    "private game": READ | {"token", "restricted token"},
    "public game": EVERYONE,
    "private": READ,
    "public": EVERYONE,
}
PLAYERS = {
    "private game": {"token", "restricted token"},
    "public game": {"token", "restricted token", "guest"},
    "private": set(),
    "public": set(),
}
SENDERS = {kind: WRITE | players for kind, players in PLAYERS.items()}

ALLOWED_CALLERS = {
    "send_plays": SENDERS,
    "list_plays": READ,
    "get_play": READ,
    "send_matches": WRITE,
    "list_matches": READ,
    "get_match": READ,
    "change_match": BOARD_ADMIN,
    "get_replay": READERS,
    "get_play_replay": READ,
    "list_entries": READERS,
    "get_rank": READERS,
    "rank_score": READERS,
    "list_borders": READERS,
    "list_periods": READERS,
    "send_plays_to_boards": WRITE,
    "list_members": READERS,
    "get_history": READERS,
    "stream_ranking": READERS,
    "get_standings": READERS,
    "create_token": WRITE | FOREIGN,
    "revoke_tokens": WRITE | FOREIGN,
    "get_me": TOKENS,
    "rename_me": TOKENS - {"foreign token"},
    "erase_me": {"guest"},
    "start_run": PLAYERS,
    "list_boards": EVERYONE,
    "get_board": READERS,
    "create_board": ADMIN,
    "change_board": BOARD_ADMIN,
    "delete_board": BOARD_ADMIN,
    "get_cohort": READERS,
    "list_awards": READERS,
    "list_player_awards": READ | FOREIGN | KEY_TOKENS,
    "claim_award": WRITE | FOREIGN | TOKENS,  # other tests check the award's own board and player
    "finalize_awards": BOARD_ADMIN,
    "list_seasons": BOARD_ADMIN | FOREIGN,
    "create_season": BOARD_ADMIN,
    "get_season": BOARD_ADMIN,
    "change_season": BOARD_ADMIN,
    "close_season": BOARD_ADMIN,
    "delete_season": BOARD_ADMIN,
    "list_merges": BOARD_ADMIN,
    "create_merge": BOARD_ADMIN,
    "get_merge": BOARD_ADMIN,
    "change_merge": BOARD_ADMIN,
    "refresh_merge": BOARD_ADMIN,
    "delete_merge": BOARD_ADMIN,
    "change_play": BOARD_ADMIN,
    "void_plays": BOARD_ADMIN,
    "list_moderation": ADMIN,
    "list_players": ADMIN,
    "change_player": WRITE,
    "erase_player": ADMIN,
    "export_player": ADMIN,
    "merge_players": ADMIN,
    "list_webhooks": ADMIN,
    "create_webhook": ADMIN,
    "get_webhook": ADMIN,
    "change_webhook": ADMIN,
    "delete_webhook": ADMIN,
}

# Each operation is sent as its first example in the document is, but for these parts.
EXAMPLE_OVERRIDES = {
    "get_standings": {"query": {"board": "arena"}},
    "list_player_awards": {"query": {"player": "ana"}},
    "send_plays_to_boards": {"body": [{"board": "arena", "id": "both", "player": "ana", "score": 1}]},
    "get_replay": {"path": {"player": "ana"}},
    "get_play_replay": {"path": {"play_id": "any"}},
    "merge_players": {"body": {"player": "nobody", "into": "ana"}},
    "create_webhook": {"body": {"url": "not a URL", "events": []}},
}
TOKEN_BODIES = {"send_plays": {"id": "own", "score": 1}}

OPERATIONS = {
    operation["operationId"]: f"{method.upper()} {path}"
    for path, methods in build_document()["paths"].items()
    for method, operation in methods.items()
}


def test_every_operation_has_a_row():
    assert ALLOWED_CALLERS.keys() == OPERATIONS.keys()


def reset_board(api, kind):
    """Recreates the board, and returns the secret of each kind of caller."""
    for path in ("/seasons/summer", "/boards/arena"):
        api("DELETE", path)
    arena = api.create_board(slug="arena", public="public" in kind, client_plays={} if "game" in kind else None)
    arena.record_play("ana", 1)
    api.create_season(arena, "2025-07-01T00:00:00Z", "2025-09-01T00:00:00Z", slug="summer")
    restricted, foreign = create_scoped_key("admin", arena), create_scoped_key("admin", BoardApi(api, "other"))
    return {
        "none": None,
        "unknown token": "bzt_unknown",
        "guest": create_guest(api).token,
        "token": create_player_token(api, "ana").token,
        "restricted token": create_player_token(api, "ana", restricted).token,
        "foreign token": create_player_token(api, "ana", foreign).token,
        "foreign key": foreign,
        "read": create_scoped_key("read"),
        "write": create_scoped_key("write"),
        "restricted key": restricted,
        "admin": api.key,
    }


def call_operation(api, name, caller, secret):
    example = next((each for each in EXAMPLES if each["request"] == OPERATIONS[name]), {}) | EXAMPLE_OVERRIDES.get(
        name, {}
    )
    method, template = OPERATIONS[name].split()
    path = template.format(**example.get("path", {}) | {"slug": "arena"})
    body = TOKEN_BODIES[name] if caller in TOKENS and name in TOKEN_BODIES else example.get("body")
    return api(method, path, body, key=secret, **example.get("query", {}))


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.slow
def test_each_operation_allows_exactly_the_listed_callers(api, kind):
    api.create_board(slug="other", public=True, client_plays={})
    secrets, mismatches = reset_board(api, kind), []
    for name, row in ALLOWED_CALLERS.items():
        allowed_callers = row[kind] if isinstance(row, dict) else row
        for caller in list(secrets):
            status = call_operation(api, name, caller, secrets[caller]).status
            if caller in allowed_callers:
                is_expected = status not in (401, 403, 500)
            else:
                is_expected = status == (401 if caller in ("none", "unknown token") else 403)
            if not is_expected:
                mismatches.append((name, caller, status))
            if status == 204:
                secrets = reset_board(api, kind)
    assert mismatches == []
