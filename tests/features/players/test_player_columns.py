"""Every column that can contain a player id is declared by a `PlayerData`, or listed here as containing none."""

import pytest
from django.apps import apps

from players.fields import ExactTextField
from players.models import Player
from rankings.engine.core_player_data import list_player_data

# Identifiers are stored in `ExactTextField`s. These are the ones that are not player ids.
NON_PLAYER_FIELDS = {
    "Award": {"public_id", "scope"},
    "AwardList": {"period"},
    "AwardSection": {"name"},
    "BlockedWord": {"word"},
    "Claim": {"award_id", "claim_id", "erased_digest", "original_id", "period", "scope", "tier"},
    "Cohort": {"zones"},
    "ErasedPlay": {"digest"},
    "ErasedPlayer": {"digest"},
    "FinalizedSpan": {"period"},
    "KnownName": {"name"},
    "LeaguePeriod": {"period"},
    "LinkEntry": {"play_id"},
    "Moderation": {"play_id"},
    "PendingName": {"name"},
    "PeriodEndTask": {"period"},
    "Play": {"play_id", "team"},
    "PlayerToken": {"digest", "name"},
    "Ranking": {"name", "period", "scope"},
    "RatingRecomputation": {"name"},
    "Replay": {"kept_for"},
    "Run": {"play_id"},
    "Sample": {"period"},
    "SampledEntry": {"tier"},
    "SearchTerm": {"scope"},
    "Segment": {"name", "value"},
    "Team": {"team"},
    "TokenRefusal": {"board", "code"},
}
NON_PLAYER_COLUMNS = [f"{model}.{field}" for model, fields in NON_PLAYER_FIELDS.items() for field in fields]


def get_fields_by_column():
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    return {f"{model.__name__}.{field.name}": field for model in models for field in model._meta.concrete_fields}


def list_declared_columns():
    return [column for player_data in list_player_data() for column in player_data.player_columns]


def find_undeclared_columns():
    candidates = {
        column
        for column, field in get_fields_by_column().items()
        if isinstance(field, ExactTextField) or field.related_model is Player or field.name in ("player", "player_id")
    }
    return candidates.difference(list_declared_columns(), NON_PLAYER_COLUMNS)


def test_every_player_column_is_declared():
    assert find_undeclared_columns() == set(), (
        "Erase and merge each of these columns in its feature's PlayerData and add it to player_columns. "
        "If it contains no player id, add it to NON_PLAYER_FIELDS."
    )


def test_every_listed_column_exists_and_is_listed_once():
    columns = list_declared_columns() + NON_PLAYER_COLUMNS
    assert set(columns) - get_fields_by_column().keys() == set()
    assert [column for column in columns if columns.count(column) > 1] == []


@pytest.mark.parametrize("column", ["Seat.player", "ImportRename.player", "Standing.entrant"])
def test_a_removed_declaration_is_detected(monkeypatch, column):
    (owner,) = (player_data for player_data in list_player_data() if column in player_data.player_columns)
    monkeypatch.setattr(owner, "player_columns", tuple(set(owner.player_columns) - {column}))
    assert find_undeclared_columns() == {column}
