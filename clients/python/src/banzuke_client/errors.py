"""The one error that the client raises."""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class BanzukeError(Exception):
    """Says why a call failed. `code` is one of the API's, or `unreachable`, `bad_reply` or `bad_signature`."""

    code: str
    detail: str
    status: int = 0  # 0 if there was no response
    field: str | None = None
    index: int | None = None  # of the invalid play, in a list
    retry_after: float | None = None
    sent: Any = None  # the request body, with the ids that a retry must reuse

    def __post_init__(self) -> None:
        # Unpickling reconstructs the exception from `args`.
        self.args = (self.code, self.detail)

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"

    @property
    def temporary(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code in ("unreachable", "bad_reply") or self.status in (408, 429) or self.status >= 500
