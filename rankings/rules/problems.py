"""Errors that name their cause. The API, the admin and commands each render them in their own format."""

import re

import msgspec


class Problem(Exception):
    status = 400
    code = "invalid"

    def __init__(self, detail: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.field = field
        self.index: int | None = None  # of the play at fault, in a list

    def set_index(self, index: int | None) -> Problem:
        self.index = index
        return self

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}" if self.field else self.detail


class Invalid(Problem):
    def __init__(self, field: str | None, detail: str, *, code: str | None = None) -> None:
        super().__init__(detail, code=code, field=field)


class Unauthorized(Problem):
    status, code = 401, "unauthorized"


class Forbidden(Problem):
    status, code = 403, "forbidden"


class NotFound(Problem):
    status, code = 404, "not_found"


class Conflict(Problem):
    status, code = 409, "conflict"


class TooLarge(Problem):
    status, code = 413, "too_large"


class Unavailable(Problem):
    """An error after which the request can be retried in `retry_after` seconds."""

    status, code = 503, "unavailable"

    def __init__(self, detail: str, *, code: str | None = None, retry_after: int = 1) -> None:
        super().__init__(detail, code=code)
        self.retry_after = retry_after


class Busy(Unavailable):
    """The request timed out waiting for a lock or a thread, and changed nothing."""

    code = "busy"


class RateLimited(Unavailable):
    status, code = 429, "rate_limited"


_ERROR_LOCATION = re.compile(
    r"(?P<detail>.*?)(?: - at `(?:key` in `)?\$(?:\[(?P<index>\d+)\])?\.?(?P<field>.*)`)?", re.DOTALL
)
_FIELD_ERROR = re.compile(r"Object (?P<fault>missing required|contains unknown) field `(?P<name>.*)`", re.DOTALL)


def convert_validation_error(error: msgspec.ValidationError) -> Problem:
    """Converts `error` to a Problem, with the field and the list index parsed from its message."""
    location = _ERROR_LOCATION.fullmatch(str(error))
    assert location
    field, detail = (
        location["field"],
        location["detail"].replace("`decimal`", "a number").replace("`int | decimal", "`number"),
    )
    if field_error := _FIELD_ERROR.fullmatch(detail):
        field = ".".join(filter(None, [field, truncate_text(field_error["name"])]))
        detail = (
            "is required." if field_error["fault"] == "missing required" else "is not known here. Check its spelling."
        )
    return Invalid(field or None, truncate_text(detail, 200)).set_index(
        int(location["index"]) if location["index"] else None
    )


def truncate_text(text: object, length: int = 60) -> str:
    """Returns `text` on one line and cut to `length` characters, for quoting in a message."""
    printable = "".join(char if char.isprintable() else "\ufffd" for char in str(text)[: length + 1])
    return printable if len(printable) <= length else printable[:length] + "…"
