"""JSON Schemas for the API's msgspec structs, which differ between a request and a reply."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import UNSET, Struct, UnsetType

Schema = dict[str, Any]
COMPONENTS = "#/components/schemas/"

_DECIMAL, _INTEGER, _STRING = {"type": "string", "format": "decimal"}, {"type": "integer"}, {"type": "string"}
# Without a format, client generators pick 32 bits.
_FORMATS = {"integer": "int64", "number": "double"}


class Described(NamedTuple):
    schema: Schema
    components: dict[str, Schema]  # the components that `schema` refers to, by name


def describe_reply(shape: Any) -> Described:
    schema, parts = _generate_schemas(shape, suffix="")
    for struct, part in parts.items():
        part.pop("additionalProperties", None)  # later versions may add fields
        part["required"] = [f.encode_name for f in msgspec.structs.fields(struct) if _is_always_present(struct, f)]
    return Described(schema, {struct.__name__: _remove_defaults(part) for struct, part in parts.items()})


def describe_body(shape: Any, *, partial: bool = False) -> Described:
    """Describes a request body. With `partial`, every field is optional, and an omitted one keeps its value."""
    schema, parts = _generate_schemas(shape, suffix="Input")
    components: dict[str, Schema] = {}
    if partial:
        name = f"{shape.__name__}Patch"
        schema, components[name] = {"$ref": COMPONENTS + name}, _remove_defaults(parts.pop(shape)) | {"required": []}
    return Described(schema, components | {f"{struct.__name__}Input": part for struct, part in parts.items()})


def describe_query(shape: type[Struct]) -> Iterator[tuple[str, Schema, bool]]:
    """Yields each parameter's name, its schema, and whether it is required."""
    query_schema = _generate_schemas(shape, suffix="")[1][shape]
    for name, schema in query_schema["properties"].items():
        # A query string has no null: the parameter is left out instead.
        options = [option for option in schema.pop("anyOf", ()) if option != {"type": "null"}]
        schema |= options[0] if options else {}
        if schema.get("default") in (None, [], (), ""):
            schema.pop("default", None)
        yield name, schema, name in query_schema["required"]


def _generate_schemas(shape: Any, suffix: str) -> tuple[Schema, dict[type[Struct], Schema]]:
    (schema,), by_name = msgspec.json.schema_components([shape], ref_template=f"{COMPONENTS}{{name}}{suffix}")
    parts = {struct: _simplify_types(by_name[struct.__name__]) for struct in _iter_structs(shape)}
    for part in parts.values():
        part.pop("title")
    return schema, parts


def _iter_structs(shape: Any) -> Iterator[type[Struct]]:
    inner: Iterable[Any] = get_args(shape)
    if not inner and isinstance(shape, type) and issubclass(shape, Struct):
        yield shape
        inner = [field.type for field in msgspec.structs.fields(shape)]
    for part in inner:
        yield from _iter_structs(part)


def _simplify_types(schema: Any) -> Any:
    """Describes a score as a number and an id as a string, since generated clients fail on union types."""
    if isinstance(schema, list):
        return [_simplify_types(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    options = schema.get("anyOf", ())
    if _INTEGER in options and (_DECIMAL in options or _STRING in options):
        options = [{"type": "number"} if option == _DECIMAL else option for option in options if option != _INTEGER]
        other_keywords = {key: value for key, value in schema.items() if key != "anyOf"}
        schema = other_keywords | ({"anyOf": options} if len(options) > 1 else options[0])
    if isinstance(pattern := schema.get("pattern"), str):
        return schema | {"pattern": pattern.replace(r"\Z", "$")}  # `\Z` is specific to Python
    if isinstance(json_type := schema.get("type"), str) and json_type in _FORMATS:
        return schema | {"format": _FORMATS[json_type]}
    return {key: _simplify_types(value) for key, value in schema.items()}


def _is_always_present(struct: type[Struct], field: msgspec.structs.FieldInfo) -> bool:
    if field.default is UNSET or _can_be_unset(field.type):
        return False
    return field.required or not struct.__struct_config__.omit_defaults


def _can_be_unset(annotation: Any) -> bool:
    return annotation is UnsetType or any(map(_can_be_unset, get_args(annotation)))


def _remove_defaults(schema: Schema) -> Schema:
    for field in schema["properties"].values():
        field.pop("default", None)
    return schema
