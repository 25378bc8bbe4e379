"""Parses query strings and bodies into structs. Unknown parameters and fields are rejected."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import IO, Annotated, Any, get_origin, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.pagination import BasePagination
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from rankings.rules.problems import Invalid, TooLarge, convert_validation_error, truncate_text
from rankings.rules.shapes import describe_field

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_PARAMETERS = 250

Offset = Annotated[int, Meta(ge=0, le=10**12)]
Limit = Annotated[int, Meta(ge=1, le=1000)]


class Query(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Takes no parameters."""


class PageQuery(Query, frozen=True, kw_only=True):
    offset: Annotated[Offset, describe_field("The number of items to skip.")] = 0
    limit: Annotated[Limit, describe_field("The maximum number of items to return.")] = 100


class CursorQuery(Query, frozen=True, kw_only=True):
    cursor: Annotated[
        Annotated[int, Meta(ge=1, lt=2**40)] | None, describe_field("The `next_cursor` of the previous page.")
    ] = None
    limit: Annotated[Limit, describe_field("The maximum number of items to return.")] = 100


def parse_query(text: str, shape: type[Query]) -> Any:
    return _parse_query_cached(text, shape) if len(text) < 200 else _parse_query(text, shape)


def _parse_query(text: str, shape: type[Query]) -> Query:
    try:
        pairs = parse_qsl(
            text.encode("latin-1").decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_PARAMETERS
        )
    except UnicodeError:
        raise Invalid(None, "The query string is not UTF-8.") from None
    except ValueError:
        raise Invalid(None, f"The query string has more than {MAX_PARAMETERS} parameters.") from None
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in _get_repeatable_names(shape):
            values.setdefault(name, []).append(value)
        elif name in values:
            raise Invalid(truncate_text(name), "is given twice.")
        else:
            values[name] = value
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise convert_validation_error(error) from None


_parse_query_cached = lru_cache(maxsize=1024)(_parse_query)


@cache
def _get_repeatable_names(shape: type[Query]) -> set[str]:
    """Returns the parameters of `shape` that may occur more than once."""
    return {name for name, annotation in get_type_hints(shape).items() if get_origin(annotation) is tuple}


def parse_body(body: bytes, decoder: msgspec.json.Decoder) -> Any:
    if len(body) > MAX_BODY_BYTES:
        raise build_body_size_error()
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise convert_validation_error(error) from None
    except RecursionError:
        raise Invalid(None, "The body is nested too deep.", code="too_deep") from None
    except (msgspec.DecodeError, UnicodeError, ArithmeticError) as error:
        raise Invalid(
            None, f"The body is not valid JSON in UTF-8: {truncate_text(error, 200)}", code="malformed_json"
        ) from None


def build_body_size_error() -> TooLarge:
    return TooLarge(f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MB. Send fewer plays at a time.")


class StructParser(BaseParser):
    """Reads a body as JSON, into the struct that its operation takes."""

    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parse_body(stream.read(MAX_BODY_BYTES + 1), parser_context["view"].decoder)


class AlwaysJson(BaseContentNegotiation):
    """Ignores `Content-Type` and `Accept`, since `curl -d` labels its JSON as form data."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(self, request: Request, renderers: Iterable[Any], format_suffix: str | None = None) -> Any:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class OffsetPagination(BasePagination):
    """Pages by the `offset` and `limit` of a view's `PageQuery`."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        return list(queryset[view.query.offset : view.query.offset + view.query.limit])
