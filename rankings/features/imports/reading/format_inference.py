"""Resolving an ambiguous cell, such as 1,234 or 03/04/2026, from the other cells of the file."""

from collections.abc import Callable, Iterable, Mapping

from rankings.features.imports.options import AmbiguousInputError
from rankings.rules.problems import Invalid, truncate_text

# The number of cells to scan after only one format remains.
CONFIRMING_CELLS = 10_000


class FormatInference[T]:
    """Infers the one format, such as a date order, that all cells of a file use."""

    def __init__(
        self,
        option: str,
        explicit_format: str | None,
        parse: Callable[[str], Mapping[str, T]],
        cells: Callable[[], Iterable[str]],
    ) -> None:
        """`parse` returns a text's value in each format that fits it. `cells` starts a pass over the file."""
        self.option, self.flag = option, "--" + option.replace("_", "-")
        self.formats = {explicit_format} if explicit_format else None
        self._parse, self._cells = parse, cells

    def select_value(self, field: str, text: str, candidates: Mapping[str, T], default: str | None = None) -> T:
        """Returns the value in the file's format. `default` is the format to use if no cell excludes it."""
        if self.formats is None and len(set(candidates.values())) > 1:
            self.formats = self._infer_formats(set(candidates), default)
        matching = {name: value for name, value in candidates.items() if self.formats is None or name in self.formats}
        if len(values := set(matching.values())) == 1:
            return values.pop()
        if self.formats and not matching:
            name = " or ".join(sorted(self.formats))
            raise Invalid(
                field, f"'{truncate_text(text)}' is not written as the rest of the file is ({self.flag} {name})."
            )
        choices = " or ".join(f"{value} ({self.flag} {name})" for name, value in (matching or candidates).items())
        raise AmbiguousInputError(
            self.option, f"'{truncate_text(text)}' is ambiguous. Say whether it is {choices}.", field
        )

    def _infer_formats(self, formats: set[str], default: str | None) -> set[str]:
        """Returns the formats that fit every cell, which are none if the file mixes formats."""
        confirmed = 0
        for text in self._cells():
            if candidates := self._parse(text):
                formats &= candidates.keys()
            if len(formats) < 2 and (confirmed := confirmed + 1) > CONFIRMING_CELLS:
                break
        return {default} if default is not None and default in formats else formats
