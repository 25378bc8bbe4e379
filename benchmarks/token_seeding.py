"""Creates a token for every synthetic player, unless tokens already exist."""

from django.db import connection, transaction

from benchmarks.population import get_player_id
from benchmarks.tokens import get_token
from players.keys import get_valid_keys
from rankings.auth.token_cache import hash_token
from rankings.engine.sql.bulk import Insert
from rankings.engine.sql.database import Database
from rankings.models import PlayerToken
from rankings.rules import clock
from rankings.rules.periods import DAY

INSERT_TOKENS = Insert(
    "rankings_playertoken", "digest text, player text, key_id bigint, name text, created_at bigint, expires_at bigint"
)
BATCH_SIZE = 50_000


def main(players):
    if PlayerToken.objects.exists():
        return
    key_id, now = get_valid_keys().earliest("pk").pk, clock.get_time()
    digests = sorted((hash_token(get_token(number)).hex(), number) for number in range(int(players)))
    with transaction.atomic():
        for start in range(0, len(digests), BATCH_SIZE):
            batch = digests[start : start + BATCH_SIZE]
            INSERT_TOKENS(
                Database(), [(digest, get_player_id(n), key_id, "", now, now + 366 * DAY) for digest, n in batch]
            )
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE rankings_playertoken")
