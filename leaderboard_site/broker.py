"""kombu's Redis transports, changed to enqueue tasks at `maxmemory` too, because only a task can free memory."""

from typing import Any

from kombu.transport import redis
from kombu.utils.json import dumps

# While no worker runs, the oldest messages beyond this count are dropped. The tick enqueues due jobs again.
MAX_QUEUED_MESSAGES = 10_000

_PUSH_SCRIPT = """#!lua flags=allow-oom
redis.call('LPUSH', KEYS[1], ARGV[1])
redis.call('LTRIM', KEYS[1], 0, ARGV[2] - 1)
"""


class Channel(redis.Channel):
    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        with self.conn_or_acquire() as client:
            client.eval(_PUSH_SCRIPT, 1, queue, dumps(message), MAX_QUEUED_MESSAGES)


class SentinelChannel(Channel, redis.SentinelChannel):
    pass


class Transport(redis.Transport):
    Channel = Channel


class SentinelTransport(redis.SentinelTransport):
    Channel = SentinelChannel
