"""Several prepared statements in one round trip to PostgreSQL, through libpq's pipeline mode.

A commit of a dozen plays would otherwise spend most of its time between statements, with the board locked. psycopg's
own pipelines send each statement apart and wait for BEGIN, which takes a fifth fewer plays, with or without latency.
"""

import select
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from psycopg import Connection, abc
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

Row = tuple[Any, ...]


class Statement(NamedTuple):
    """A statement whose best plan does not depend on its parameters, and whose text determines their types."""

    text: str
    params: Sequence[object] = ()


BEGIN, COMMIT = Statement("BEGIN"), Statement("COMMIT")

_prepared_names: WeakKeyDictionary[Connection, dict[str, bytes]] = WeakKeyDictionary()


def run_pipeline(connection: Connection, statements: Sequence[Statement]) -> list[list[Row]]:
    """Returns the rows of each statement. Those after one that fails are not run."""
    pgconn, transformer = connection.pgconn, Transformer(connection)
    needs_begin = not connection.autocommit and pgconn.transaction_status == TransactionStatus.IDLE
    calls = [
        (_prepare_statement(connection, text), transformer.dump_sequence(params, [PyFormat.TEXT] * len(params)))
        for text, params in ([BEGIN, *statements] if needs_begin else statements)
    ]
    try:
        pgconn.enter_pipeline_mode()
        for name, params in calls:
            pgconn.send_query_prepared(name, params, result_format=Format.BINARY)
        pgconn.pipeline_sync()
        results = _read_results(pgconn)
        pgconn.exit_pipeline_mode()
    except BaseException:
        connection.close()  # it is unusable with unread replies
        raise
    return [_load_rows(transformer, _check_result(result)) for result in results][needs_begin:]


def _prepare_statement(connection: Connection, text: str) -> bytes:
    names = _prepared_names.setdefault(connection, {})
    if text not in names:
        name = f"banzuke_{len(names)}".encode()
        _check_result(connection.pgconn.prepare(name, text.encode()))
        names[text] = name
    return names[text]


def _read_results(pgconn: PGconn) -> list[PGresult]:
    poller = select.poll()
    while pgconn.flush():
        poller.register(pgconn.socket, select.POLLIN | select.POLLOUT)
        poller.poll()
        pgconn.consume_input()
    results: list[PGresult] = []
    while True:
        # On a lost connection, reading `socket` raises.
        poller.register(pgconn.socket, select.POLLIN)
        while pgconn.is_busy():
            poller.poll()
            pgconn.consume_input()
        if result := pgconn.get_result():
            if result.status == ExecStatus.PIPELINE_SYNC:
                return results
            results.append(result)


def _check_result(result: PGresult) -> PGresult:
    if result.status == ExecStatus.FATAL_ERROR:
        raise error_from_result(result)
    return result


def _load_rows(transformer: abc.Transformer, result: PGresult) -> list[Row]:
    if not result.ntuples or not result.nfields:
        return []
    transformer.set_pgresult(result)
    return transformer.load_rows(0, result.ntuples, tuple)
