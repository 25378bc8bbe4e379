"""Views for the OpenAPI document and its Swagger UI page."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_safe

from rankings.web.api.base import ApiView, define_operation

# drf-spectacular is slow to import, and only `SchemaView` needs it.
lazy from rankings.web.api.schema import build_document


class SchemaView(ApiView):
    schema = None  # keeps it out of the document

    @define_operation("get_schema")
    def get(self) -> dict[str, Any]:
        return build_document()


@require_safe
@csp_override(
    settings.SECURE_CSP | {"default-src": [CSP.SELF], "img-src": [CSP.SELF, "data:"], "form-action": [CSP.NONE]}
)
def render_docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
