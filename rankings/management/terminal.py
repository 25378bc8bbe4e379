"""What the commands share: board selection, the progress bar, binary output and the moderator's name."""

import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from django.core.management.base import OutputWrapper
from tqdm import tqdm

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.imports.checking import Progress
from rankings.models import Board


def select_boards(slug: str | None) -> list[BoardSnapshot]:
    """Returns the board with this slug or, with none, every board."""
    if slug:
        return [board_cache.get_by_slug(slug)]
    return [board_cache.get_by_slug(board.slug or "") for board in Board.objects.all()]


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Shows progress on stderr, if that is a terminal."""
    with tqdm(disable=None, leave=False, unit_scale=True) as bar:

        def update_bar(step: str, done_count: int, total_count: int) -> None:
            if bar.disable:
                return
            if bar.desc != step:
                bar.desc, bar.unit = step, "B" if step == "checking" else " plays"
                bar.reset(total_count)
            bar.update(done_count - bar.n)

        yield update_bar


def write_bytes(stdout: OutputWrapper, chunks: Iterable[bytes]) -> None:
    """Writes `chunks` to stdout's binary buffer, since the text layer's encoding depends on the locale."""
    for chunk in chunks:
        stdout.buffer.write(chunk)


def get_command_moderator() -> str:
    """Returns the moderator name to record for the user who runs the command."""
    with suppress(OSError, KeyError):  # a container's user may have no name
        return f"command line ({getpass.getuser()})"
    return "command line"
