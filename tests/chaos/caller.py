"""An API client that retries as a game server should."""

import random
import time
from collections import Counter

import httpx

TIMEOUT_SECONDS = 90


class InvariantError(AssertionError):
    """The server violated one of its guarantees."""


class Caller:
    """Sends each request to a random one of `urls`, and retries after a 503 or a transport error."""

    def __init__(self, urls, key):
        self.urls = urls
        self.http = httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=30, trust_env=False, verify=False)
        self.counts = Counter()

    def __call__(self, method, path, body=None, expect=(200, 201), **query):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            try:
                url = f"{random.choice(self.urls)}/api/v1{path}"
                reply = self.http.request(method, url, json=body, params=query)
            except httpx.TransportError as error:
                failure = repr(error)
            else:
                if reply.status_code in expect:
                    self.counts["answered"] += 1
                    return reply
                failure = f"{reply.status_code} {reply.text[:300]}"
                if reply.status_code != 503:
                    raise InvariantError(f"{method} {path} got {failure}")
            self.counts["retried"] += 1
            time.sleep(0.2)
        raise InvariantError(f"{method} {path} still fails after {TIMEOUT_SECONDS} s: {failure}")

    def list_rows(self, board, **query):
        """The first thousand entries, as {player: (rank, score, name)}."""
        entries = self("GET", f"/boards/{board}/entries", limit=1000, **query).json()["entries"]
        table = {entry["player"]: (entry["rank"], entry["score"], entry["name"]) for entry in entries}
        if len(table) != len(entries):
            raise InvariantError(f"{board} lists a player twice")
        return table
