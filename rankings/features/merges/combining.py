"""Combining players' standings across a merge's parts, with weighted unions in Redis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis.connection import Word, open_pipeline
from rankings.engine.redis.keys import build_board_key
from rankings.rules.merges import MergeSpec
from rankings.rules.problems import Invalid
from rankings.rules.scores import MAX_UNITS, to_number

# The approximate number of scores in a shard, over all parts. It keeps the Redis transaction under a millisecond.
SHARD_SCORES = 400

Scores = list[tuple[int, str]]  # (score, player) pairs
PartKeys = Mapping[str, Mapping[int, bytes]]  # sort keys by player, then by part index


def compute_merged_keys(board: BoardSnapshot, spec: MergeSpec, players: PartKeys) -> dict[str, bytes]:
    """Computes each player's sort key in the merge. Raises Invalid if a score could be inexact."""
    order, weights = board.order, spec.integer_weights
    aggregate = "SUM" if spec.aggregate == "sum" else {"high": "MAX", "low": "MIN"}[board.rules.order]
    keys = {}
    for shard in _iter_shards(board, players):
        parts = [(weights[part], scores) for part, scores in shard.items()]
        _check_exact(board, spec, parts)
        for player, total in _compute_weighted_union(board.uid, parts, aggregate).items():
            # Parts are ordered newest first and are disjoint, so the lowest index has the latest achievement.
            latest = players[player][min(players[player])]
            keys[player] = order.replace_score(latest, total)
    return keys


def _iter_shards(board: BoardSnapshot, players: PartKeys) -> Iterator[dict[int, Scores]]:
    """Splits `players` into shards of about SHARD_SCORES scores, and yields each shard's scores by part index."""
    shard: dict[int, Scores] = {}
    score_count, decode_score = 0, board.order.decode_score
    for player, keys in players.items():
        for part, key in keys.items():
            shard.setdefault(part, []).append((decode_score(key), player))
        score_count += len(keys)
        if score_count >= SHARD_SCORES:
            yield shard
            shard, score_count = {}, 0
    if shard:
        yield shard


def _check_exact(board: BoardSnapshot, spec: MergeSpec, parts: list[tuple[int, Scores]]) -> None:
    """Raises Invalid if a partial sum could exceed 2^53, above which Redis's doubles are inexact."""
    if sum(weight * max(max(scores)[0], -min(scores)[0]) for weight, scores in parts) <= MAX_UNITS:
        return
    magnitudes: dict[str, int] = {}
    for weight, scores in parts:
        for score, player in scores:
            magnitudes[player] = weight * abs(score) + (magnitudes.get(player, 0) if spec.aggregate == "sum" else 0)
            if magnitudes[player] > MAX_UNITS:
                limit = to_number(MAX_UNITS, board.rules.decimals + spec.decimals)
                raise Invalid(
                    None, f"A weighted score would exceed ±{limit}, and could not be exact. Use smaller weights."
                )


def _compute_weighted_union(board_uid: str, parts: Sequence[tuple[int, Scores]], aggregate: str) -> dict[str, int]:
    """Combines `parts`, which are (weight, scores) pairs, by SUM, MIN or MAX. Returns each player's result."""
    keys = [build_board_key(board_uid, f"shard:{n}") for n in range(len(parts))]
    union_key = build_board_key(board_uid, "shard:union")
    weights = [weight for weight, _ in parts]
    with open_pipeline(union_key) as commands:
        # The keys exist only inside this transaction, so no crash, flush or other job can observe a partial shard.
        commands.send_command("MULTI")
        for key, (_, scores) in zip(keys, parts, strict=True):
            arguments: Iterable[Word] = chain.from_iterable(scores)
            commands.send_command("ZADD", key, *arguments)
        commands.send_command("ZUNIONSTORE", union_key, len(keys), *keys, "WEIGHTS", *weights, "AGGREGATE", aggregate)
        commands.send_command("ZRANGE", union_key, 0, -1, "WITHSCORES")
        commands.send_command("UNLINK", union_key, *keys)
        commands.send_command("EXEC")
        flat = commands.read_replies()[-1][-2]
    return {player.decode(): int(float(score)) for player, score in zip(flat[::2], flat[1::2], strict=True)}
