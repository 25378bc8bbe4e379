import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine
from drf_spectacular.validation import validate_schema
from jsonschema import Draft202012Validator

from rankings.web.api.schema import EXAMPLES, build_document
from rankings.web.api.urls import urlpatterns
from tests.web.api.examples import send_examples

ROOT = Path(__file__).parents[3]
REFERENCE = (ROOT / "docs/api.md").read_text()
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, methods in build_document()["paths"].items()
    for method, operation in methods.items()
}
# Only pages, the admin and commands raise the error codes of these packages.
NOT_IN_THE_API = {"admin", "imports", "management", "pages", "scorekeeper"}


def matches_schema(value, content):
    schema = content["content"]["application/json"]["schema"] | {"components": build_document()["components"]}
    return Draft202012Validator(schema).is_valid(value)


def normalize_reply(value):
    """Replaces each value that differs between runs with its type."""
    if isinstance(value, list):
        return [normalize_reply(item) for item in value]
    if not isinstance(value, dict):
        return value
    varying = {"actor", "secret", "id"} if "secret" in value else {"actor"}
    varying |= {"id"} if "for" in value else set()
    varying |= {"token", "player"} if "token" in value else set()
    varying |= {"id", "seed"} if "seed" in value else set()
    varying |= {"next_cursor"} if "revision" in value else set()
    return {name: type(item) if name in varying else normalize_reply(item) for name, item in value.items()}


def test_the_document_needs_no_key_and_is_valid_openapi(api):
    served = api("GET", "/schema", key=None).expect_status(200).json
    assert served["openapi"] == "3.1.0"
    validate_schema(served)


def test_every_endpoint_is_described_with_an_example():
    endpoints = sum(len(route.callback.cls.operations) for route in urlpatterns if str(route.pattern) != "schema")
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == endpoints
    not_json = {f"GET /boards/{{slug}}/{path}" for path in ("stream", "replays/{player}", "play-replays/{play_id}")}
    assert {example["request"] for example in EXAMPLES} == OPERATIONS.keys() - not_json
    assert all(operation["summary"] for operation in OPERATIONS.values())
    assert {operation["tags"][0] for operation in OPERATIONS.values()} == {
        tag["name"] for tag in build_document()["tags"]
    }


def test_every_field_and_parameter_is_described():
    schemas = build_document()["components"]["schemas"]
    named = [(f"{name}.{key}", field) for name in schemas for key, field in schemas[name]["properties"].items()]
    named += [
        (f"{name} {p['name']}", p) for name, operation in OPERATIONS.items() for p in operation.get("parameters", ())
    ]
    assert [name for name, part in named if not part.get("description")] == []


def test_examples_match_actual_replies(api, http, work):
    with time_machine.travel(datetime(2025, 8, 25, 9, tzinfo=UTC), tick=False):
        for example, reply in send_examples(http, api.key, after_each=work):
            operation = OPERATIONS[example["request"]]
            assert reply.status_code == example["status"], reply.text
            assert normalize_reply(reply.json() if reply.content else None) == normalize_reply(example.get("reply"))
            assert "body" not in example or matches_schema(example["body"], operation["requestBody"])
            assert "reply" not in example or matches_schema(
                example["reply"], operation["responses"][str(example["status"])]
            )


@pytest.mark.parametrize(
    ("operation", "body", "valid"),
    [
        ("POST /boards/{slug}/plays", {"id": "1", "player": "ana", "score": 1.5}, True),
        ("POST /boards/{slug}/plays", {"id": "1", "player": "ana", "score": "many"}, False),
        ("POST /boards/{slug}/plays", {"id": "1", "player": "ana", "scor": 1}, False),
        ("POST /boards", {"name": "Arena"}, False),
        ("PATCH /boards/{slug}", {"name": "Arena"}, True),
        ("PATCH /boards/{slug}/plays/{play_id}", {"voided": "yes"}, False),
    ],
)
def test_request_schemas_accept_only_valid_bodies(operation, body, valid):
    assert matches_schema(body, OPERATIONS[operation]["requestBody"]) == valid


def test_schemas_have_64_bit_numbers_string_ids_and_portable_patterns():
    def iter_nodes(node):
        if isinstance(node, dict):
            yield node
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from iter_nodes(child)

    schemas = build_document()["components"]["schemas"]
    nodes = list(iter_nodes(schemas))
    assert {(p["type"], p.get("format")) for p in nodes if p.get("type") in ("integer", "number")} == {
        ("integer", "int64"),
        ("number", "double"),
    }
    patterns = {part["pattern"] for part in nodes if "pattern" in part}
    assert patterns and not any("(?" in pattern or "\\Z" in pattern for pattern in patterns)
    assert [schemas["SentPlayInput"]["properties"][name]["type"] for name in ("id", "player")] == ["string"] * 2


def test_the_reference_lists_every_endpoint_and_error_code():
    assert set(re.findall(r"`((?:GET|POST|PATCH|DELETE) /\S+)`", REFERENCE)) == OPERATIONS.keys()
    package_directory = ROOT / "rankings"
    sources = [
        path
        for path in package_directory.rglob("*.py")
        if NOT_IN_THE_API.isdisjoint(path.relative_to(package_directory).parts)
    ]
    sources += (ROOT / "leaderboard_site/server").glob("*.py")
    codes = {code for path in sources for code in re.findall(r'\bcode ?= ?(?:\d+, )?"(\w+)"', path.read_text())}
    codes.remove("no_such_record")  # only the admin calls the function in rankings/audit.py that raises it
    # These two are the defaults of classes that are always raised with a code.
    assert codes - set(re.findall(r"`(\w+)`", REFERENCE)) == {"conflict", "unavailable"}


def test_serving_does_not_import_the_schema_generator():
    code = (
        "import sys, leaderboard_site.wsgi, leaderboard_site.urls;"
        "sys.exit('drf_spectacular' in sys.modules or 'rankings.web.api.schema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
