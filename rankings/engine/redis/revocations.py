"""Recently revoked API keys, for nodes that cannot reach SQL."""

from rankings.engine.redis.connection import execute_command

RETENTION_SECONDS = 600


def _build_revocation_key(digest: str) -> str:
    # A key's hash is unique among all installs.
    return f"banzuke:revoked:{digest}"


def publish_revocation(digest: str) -> None:
    execute_command("SET", _build_revocation_key(digest), 1, "EX", RETENTION_SECONDS)


def is_revoked(digest: str) -> bool:
    return bool(execute_command("EXISTS", _build_revocation_key(digest)))
