"""Synthetic players. Each is a function of its number, so every server under test gets the same data."""

import hashlib
import uuid

# A small pool of players, in which voiding one match changes every later rating.
CLUB_PLAYERS, CLUB_MATCHES = 1000, 300_000
SURNAMES = "佐藤鈴木高橋田中伊藤渡辺山本中村小林加藤"
GIVEN_NAMES = ["さくら", "ひなた", "蓮", "陽翔", "結衣", "ハルト", "美咲"]


def _hash_values(*values):
    return hashlib.blake2b(repr(values).encode(), digest_size=16).digest()


def get_player_id(number):
    return f"p{number}"


def get_player_name(number):
    return f"Player {number}"


def get_player_uuid(number):
    return str(uuid.UUID(bytes=_hash_values(number), version=4))


def get_japanese_name(number):
    surname = number % (len(SURNAMES) // 2) * 2
    return f"{SURNAMES[surname : surname + 2]} {GIVEN_NAMES[number % len(GIVEN_NAMES)]}{number}"


def get_score(number, week=0):
    return int.from_bytes(_hash_values(number, week)[:4]) % 1_000_000
