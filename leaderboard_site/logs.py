"""Redacts secrets in logs and error messages."""

import logging
import re
import time

SECRET_PATTERN = re.compile(
    r"""
      (://[^/\s:@]*:) [^/\s]+ (?=@)                          # a password in a URL
    | (\b(?:view|token|password)(?:=|%3D)) [^&\s'"]+         # a token or password in a query
    | (\bBearer\s+) [^\s'"]+                                 # an API key
    """,
    re.VERBOSE | re.IGNORECASE,
)


def redact_secrets(text: str) -> str:
    return SECRET_PATTERN.sub(r"\1\2\3***", text)


def format_error_line(error: BaseException) -> str:
    return redact_secrets(" ".join(str(error).split()))


class RedactingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.converter = time.gmtime

    def format(self, record: logging.LogRecord) -> str:
        return redact_secrets(super().format(record))


class NoTraceback(logging.Filter):
    """Removes the traceback from records below CRITICAL, for expected failures such as a lost Redis connection."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.CRITICAL:
            record.exc_info = None
        return True
