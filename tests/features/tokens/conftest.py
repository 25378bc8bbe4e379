import pytest

from tests.players import create_guest


@pytest.fixture
def game(api):
    """A public board that accepts token plays, with a limit that no test exceeds."""
    return api.create_board(public=True, client_plays={"per_minute": 1000})


@pytest.fixture
def guest(api, game):
    return create_guest(api, "Ana")
