"""Buffering a stream in a temporary file, so that a slow reader does not keep its snapshot open.

While a snapshot is open, SQLite's WAL can only grow, and PostgreSQL may end the session as idle.
"""

import os
import tempfile
import threading
from collections.abc import Generator
from contextlib import closing

from django.conf import settings
from django.db import connections

Stream = Generator[bytes]

READ_BYTES = 256 * 1024


def spool_stream(source: Stream) -> Stream:
    """Consumes `source` in a thread, and streams the bytes that it has produced so far.

    An exception before the first chunk is raised by this call, so that the caller can still return an error
    response. A later one is raised by the stream. Closing or dropping the stream stops the thread.
    """
    stream = _Spool(source).read()
    next(stream)
    return stream


class _Spool:
    def __init__(self, source: Stream) -> None:
        self._source = source
        # Use the data directory, because /tmp may be in memory. The file is unlinked, so a crash leaves nothing.
        self._file = tempfile.TemporaryFile(dir=settings.HOME)  # noqa: SIM115 (the reader closes it)
        self._condition = threading.Condition()
        self._size = 0
        self._finished = False
        self._error: Exception | None = None

    def read(self) -> Stream:
        """Yields an empty chunk once the source has produced data, and then the file as it grows."""
        threading.Thread(target=self._write_source, name="spool", daemon=True).start()
        try:
            self._wait_for_data(0)
            yield b""
            position = 0
            while self._wait_for_data(position):
                chunk = os.pread(self._file.fileno(), READ_BYTES, position)
                position += len(chunk)
                yield chunk
        finally:
            with self._condition:
                self._file.close()

    def _wait_for_data(self, position: int) -> bool:
        """Waits for data beyond `position`. At the end, returns False, or raises the source's exception if it
        failed.
        """
        with self._condition:
            self._condition.wait_for(lambda: self._size > position or self._finished)
            if self._size > position:
                return True
            if self._error:
                raise self._error
            return False

    def _write_source(self) -> None:
        try:
            with closing(self._source):
                for chunk in self._source:
                    with self._condition:
                        if self._file.closed:
                            return
                        self._file.write(chunk)
                        self._file.flush()
                        self._size += len(chunk)
                        self._condition.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._condition:
                self._finished = True
                self._condition.notify()
            connections.close_all()
