"""Helpers that create player tokens and scoped keys."""

import itertools
from typing import NamedTuple

from rankings.auth.keys import create_key
from rankings.models import Board

_numbers = itertools.count(1)


class TokenPlayer(NamedTuple):
    player: str
    token: str

    def send_play(self, board, score=None, **fields):
        return board("POST", "/plays", {"id": f"own-{next(_numbers)}", "score": score} | fields, key=self.token)

    def start_run(self, board):
        return board("POST", "/runs", key=self.token).expect_status(201).json


def create_guest(api, name=None):
    reply = api("POST", "/tokens", {"name": name}, key=None).expect_status(201).json
    return TokenPlayer(reply["player"], reply["token"])


def create_player_token(api, player, key=..., **fields):
    return TokenPlayer(
        player, api("POST", "/tokens", {"player": player} | fields, key=key).expect_status(201).json["token"]
    )


def create_scoped_key(scope, *boards, **options):
    return create_key("test", scope, Board.objects.filter(slug__in=[board.slug for board in boards]), **options)[1]
