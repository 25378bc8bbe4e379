"""SQL statements for tokens' pending names, runs and rejection counts."""

from players.models import NEVER_NAMED
from rankings.engine.sql.bulk import Insert, Lookup

_FROM_TOKEN_PLAYER = "FROM players_player AS own WHERE own.id = rankings_playertoken.player"

# A token's name applies only to a player who has never been named, so it cannot undo a rename.
_IS_NAMED = f"own.name <> '' OR own.named_at <> {NEVER_NAMED} OR own.name_locked OR own.merged_into_id IS NOT NULL"
PENDING_NAMES = Lookup(
    "rankings_playertoken",
    "digest text",
    f"digest, CASE WHEN name = '' THEN '' WHEN (SELECT {_IS_NAMED} {_FROM_TOKEN_PLAYER}) THEN '' ELSE name END",
)
# A logged play id is derived from the player's id, so it cannot match another player's run.
RUNS_BY_PLAY = Lookup("rankings_run", "board_id bigint, play_id text", "play_id, started_at")
ADD_REJECTIONS = Insert(
    "rankings_tokenrefusal",
    "player text, code text, count bigint, last_at bigint, board text",
    "(player, code) DO UPDATE SET count = rankings_tokenrefusal.count + excluded.count, "
    "last_at = excluded.last_at, board = excluded.board",
)
