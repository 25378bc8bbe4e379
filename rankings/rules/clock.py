import time


def get_time() -> int:
    """Returns the current time in microseconds since the Unix epoch."""
    return time.time_ns() // 1000
