"""The engine's boundary: the hooks that a board runs, and the rebuild state that other code must not use."""

import ast
import re
from pathlib import Path

import pytest

from rankings.engine.hooks import select_strategy, select_write_hooks
from rankings.rules.board import make_rules

ROOT = Path(__file__).parents[2]
REBUILD_ATTRIBUTES = {"rebuild", "building", "maintained", "is_outgoing", "is_rebuilding", "is_readable", "hides_board"}
REBUILD_OWNERS = [ROOT / "rankings" / package for package in ("engine", "migrations", "models")]


def get_node_name(node):
    """Returns the attribute, keyword, imported name or string that `node` names, or ""."""
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.alias(name=name):
            return name
        case ast.Constant(value=str(name)) if re.fullmatch(r"\w+__\w+|rebuild", name):
            return name
    return ""


def find_rebuild_uses(source):
    """Returns the names in `source` that refer to a rebuild's state, including ORM lookups."""
    names = {get_node_name(node) for node in ast.walk(ast.parse(source))}
    return {name for name in names if name == "Rebuild" or not REBUILD_ATTRIBUTES.isdisjoint(name.split("__"))}


@pytest.mark.parametrize(
    "source",
    [
        "board.building",
        "from rankings.models import Rebuild",
        "merges.filter(board__rebuild__error='')",
        "boards.select_related('rebuild')",
    ],
)
def test_rebuild_state_scan_detects_each_kind_of_use(source):
    assert find_rebuild_uses(source)


def test_only_the_engine_uses_rebuild_state():
    paths = [path for package in ("rankings", "leaderboard_site", "players") for path in (ROOT / package).rglob("*.py")]
    assert paths
    uses_by_path = {
        str(path.relative_to(ROOT)): uses
        for path in paths
        if not any(map(path.is_relative_to, REBUILD_OWNERS)) and (uses := find_rebuild_uses(path.read_text()))
    }
    assert uses_by_path == {}, "Use board.rebuild_status, board.list_layouts() or engine.write.rebuild_status."


@pytest.mark.parametrize(
    ("fields", "expected_hooks", "expected_strategy"),
    [
        ({}, [], "PlayStrategy"),
        ({"operator": "best", "keep_replays": 3}, ["ReplayHook"], "PlayStrategy"),
        (
            {"operator": "best", "client_plays": {}},
            ["TokenHook", "ReviewHook", "DeferredScreeningHook"],
            "PlayStrategy",
        ),
        ({"periods": ["week"], "league": {"period": "week", "divisions": ["A", "B"]}}, ["CohortHook"], "PlayStrategy"),
        ({"place_points": [3, 1]}, [], "MatchStrategy"),
        ({"operator": "rating"}, [], "RatingStrategy"),
    ],
)
def test_rules_select_hooks_and_strategy(fields, expected_hooks, expected_strategy):
    rules = make_rules(fields)
    assert [hook.__name__ for hook in select_write_hooks(rules)] == expected_hooks
    assert type(select_strategy(rules)).__name__ == expected_strategy
