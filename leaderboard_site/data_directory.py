"""The data directory, BANZUKE_HOME, which contains an install's files. Only their owner can read them."""

import contextlib
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

# The path in sockaddr_un is limited to 104 bytes on macOS and 108 on Linux.
MAX_SOCKET_PATH_BYTES = 100
DATABASE_FILE = "banzuke.sqlite3"


def resolve_data_directory(path: str) -> Path:
    """Resolves the value of BANZUKE_HOME, and creates nothing."""
    return Path(path or "var").expanduser().resolve()


def open_data_directory(path: str) -> Path:
    data_directory = resolve_data_directory(path)
    try:
        data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A non-empty directory may be shared on purpose, so its mode stays. Our files are private either way.
        if data_directory.stat().st_uid == os.getuid() and not any(data_directory.iterdir()):
            data_directory.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(
            f"BANZUKE_HOME: cannot use {data_directory} as a directory: {error.strerror}."
        ) from None
    return data_directory


def load_secret_key(data_directory: Path) -> str:
    path = data_directory / "secret_key"
    if not path.exists():
        _create_if_missing(path, secrets.token_urlsafe(48))
    return path.read_text(encoding="utf-8").strip()


def copy_secret_key(source: Path, target: Path) -> None:
    """Copies the generated key file, if any. An install that always had BANZUKE_SECRET_KEY has none."""
    if (source / "secret_key").exists():
        _create_if_missing(target / "secret_key", load_secret_key(source))


def create_database_file(data_directory: Path) -> Path:
    """Creates the SQLite file with mode 600. SQLite would make it and its WAL world-readable."""
    path = data_directory / DATABASE_FILE
    if not path.exists():
        _create_if_missing(path, "")
    return path


def _create_if_missing(path: Path, content: str) -> None:
    """Atomically creates `path` with `content` unless it exists, so concurrent processes read the same content."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent) as temporary_file:
        temporary_file.write(content)
        temporary_file.flush()
        os.fsync(temporary_file.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(temporary_file.name, path)


def get_redis_socket(data_directory: Path) -> Path:
    """Returns the private Redis's socket path, which is the same in every process regardless of TMPDIR."""
    path = data_directory / "redis.sock"
    if len(bytes(path)) <= MAX_SOCKET_PATH_BYTES:
        return path
    socket_directory = Path(f"/tmp/banzuke-{os.getuid()}")
    socket_directory.mkdir(mode=0o700, exist_ok=True)
    status = socket_directory.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ImproperlyConfigured(
            f"{socket_directory} is accessible to another user. Remove it, or choose a shorter BANZUKE_HOME."
        )
    return socket_directory / f"{hashlib.sha256(bytes(data_directory)).hexdigest()[:16]}.sock"
