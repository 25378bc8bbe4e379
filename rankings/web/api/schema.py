"""The OpenAPI document, which drf-spectacular generates from each view's `Operation` through these hooks."""

import json
import re
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiRequest, OpenApiResponse

from rankings.registry import collect_attributes, import_feature_modules
from rankings.web.api import schema_texts as texts
from rankings.web.api.access import KeyAuthentication, NoKeyOrWriteKey
from rankings.web.api.base import Operation
from rankings.web.api.replies import DOWNLOAD, EVENT_STREAM, JSON, PROBLEM_JSON, ProblemDetails
from rankings.web.api.schema_shapes import Described, Schema, describe_body, describe_query, describe_reply

# The examples form one scenario: each reply depends on the requests before it.
EXAMPLES = json.loads(Path(__file__).with_name("schema_examples.json").read_bytes())


@cache
def build_document() -> Schema:
    return SchemaGenerator().get_schema(public=True)


def _collect_descriptions(attribute: str) -> dict[str, str]:
    """Merges the dicts named `attribute`, of descriptions by name, from every feature's `api` module."""
    return {name: text for table in collect_attributes("api", attribute) for name, text in table.items()}


def add_shared_parts(result: Schema, **_: Any) -> Schema:
    """Adds the introduction and the tags, once drf-spectacular has described the operations."""
    tags = _collect_descriptions("OPENAPI_TAGS")
    return result | {
        "info": {"title": "Banzuke API", "version": version("banzuke"), "description": texts.INTRODUCTION},
        "tags": [{"name": name, "description": tags[name]} for name in dict.fromkeys([*texts.TAG_ORDER, *tags])],
    }


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: AutoSchema) -> Schema:
        return {"type": "http", "scheme": "bearer", "description": texts.KEY}


class OperationSchema(AutoSchema):
    def get_operation(
        self, path: str, path_regex: str, path_prefix: str, method: str, registry: ComponentRegistry
    ) -> Schema | None:
        view: Any = self.view
        self.operation: Operation = view.operations[method]
        view.operation, view.pagination_class = self.operation, None  # each reply's struct defines its pagination
        request = f"{method} {path.removeprefix(path_prefix)}"
        self.examples = [example for example in EXAMPLES if example["request"] == request]
        self.summary, _, self.details = " ".join((self.operation.handler.__doc__ or "").split()).partition(". ")
        described = super().get_operation(path, path_regex, path_prefix, method, registry)
        if described and "requestBody" in described:
            described["requestBody"]["required"] = True
        return described

    def get_operation_id(self) -> str:
        return self.operation.name

    def get_tags(self) -> list[str]:
        """Returns the view's `openapi_tag`, or else the first of its feature's `OPENAPI_TAGS`."""
        view: Any = self.view
        if view.openapi_tag:
            return [view.openapi_tag]
        api_module = next(
            module for module in import_feature_modules("api") if view.__module__.startswith(module.__name__)
        )
        return list(api_module.OPENAPI_TAGS)[:1]

    def get_summary(self) -> str:
        return self.summary.removesuffix(".").replace("`", "")

    def get_description(self) -> str:  # type: ignore[override]
        requirement = " ".join(getattr(permission, "requirement", "") for permission in self.operation.permissions)
        requirement = (
            requirement or "no key on a public board, and otherwise any key or token that can access the board"
        )
        return f"{self.details}\n\nNeeds {requirement}.".strip()

    def get_auth(self) -> list[Schema]:
        takes_no_key = all(isinstance(permission, NoKeyOrWriteKey) for permission in self.operation.permissions)
        return super().get_auth() + ([{}] if takes_no_key else [])

    def get_override_parameters(self) -> list[Any]:
        parameters, descriptions = [], _collect_descriptions("PATH_PARAMETERS")
        for name in re.findall(r"{(\w+)}", self.path):
            is_integer = f"<int:{name}>" in self.path_regex
            schema: Schema = (
                {"type": "integer", "format": "int64"} if is_integer else {"type": "string", "minLength": 1}
            )
            parameters.append(self._build_parameter(name, "path", schema, descriptions[name], required=True))
        if self.operation.query:
            for name, schema, required in describe_query(self.operation.query):
                parameters.append(self._build_parameter(name, "query", schema, schema.pop("description", ""), required))
        return [
            *parameters,
            OpenApiParameter("Retry-After", int, "header", True, "Seconds to wait.", response=[429, 503]),
        ]

    def get_request_serializer(self) -> Any:
        operation = self.operation
        if not operation.body:
            return None
        # Such a body is decoded as a dict, and merged into the stored fields.
        partial = self.method == "PATCH" and operation.body.type != operation.body_shape
        schema = self._register_components(describe_body(operation.body_shape, partial=partial))
        if operation.token_body:
            schema = {"anyOf": [*schema["anyOf"], self._register_components(describe_body(operation.token_body.type))]}
        return {JSON: OpenApiRequest(schema, examples=_build_examples(self.examples, "body"))}

    def get_response_serializers(self) -> Any:
        replies: dict[Any, OpenApiResponse] = {}
        for status, shapes in self.operation.replies.items():
            if status == 204:
                replies[status] = OpenApiResponse(None, HTTPStatus(status).phrase)
                continue
            if shapes == EVENT_STREAM:
                replies[status, EVENT_STREAM] = OpenApiResponse(str, "Server-sent events, for as long as it is open.")
                continue
            if shapes == DOWNLOAD:
                replies[status, DOWNLOAD] = OpenApiResponse(bytes, "The bytes that were sent, as a download.")
                continue
            options = [
                self._register_components(describe_reply(s))
                for s in (shapes if isinstance(shapes, tuple) else [shapes])
            ]
            examples = _build_examples([example for example in self.examples if example["status"] == status], "reply")
            schema = {"oneOf": options} if len(options) > 1 else options[0]
            replies[status] = OpenApiResponse(schema, HTTPStatus(status).phrase, examples)
        if self.operation.is_hot and self.method == "GET":
            replies[304] = OpenApiResponse(None, "The reply is unchanged since the `ETag` in `If-None-Match`.")
        problem = self._register_components(describe_reply(ProblemDetails))
        for status, text in texts.ERROR_RESPONSES.items():
            if self._can_return_error(status):
                replies[status, PROBLEM_JSON] = OpenApiResponse(problem, text)
        return replies

    def _can_return_error(self, status: int) -> bool:
        has_path_parameter = "{" in self.path
        applies = {
            403: has_path_parameter or not self.operation.is_public,
            404: has_path_parameter,
            409: self.method != "GET",
            413: bool(self.operation.body),
        }
        return applies.get(status, True)

    def _build_parameter(
        self, name: str, location: Any, schema: Schema, description: str, required: bool
    ) -> OpenApiParameter:
        example_values = self.examples[0].get(location, {}) if self.examples else {}
        examples = [OpenApiExample(self.examples[0]["title"], example_values[name])] if name in example_values else []
        return OpenApiParameter(name, schema, location, required, description, examples=examples)

    def _register_components(self, described: Described) -> Schema:
        """Registers the components of `described`, and returns its schema."""
        for name, part in described.components.items():
            self.registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, part, object=name))
        return described.schema


def _build_examples(examples: list[Schema], part: str) -> list[OpenApiExample]:
    return [OpenApiExample(example["title"], example[part]) for example in examples if part in example]
