"""The admin site: its menu, its home page, and the wrapper of every view."""

from functools import wraps
from typing import Any, override

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse

from rankings.web.admin.contributions import MenuSection, list_contributions
from rankings.web.admin.display import Tool
from rankings.web.admin.home import build_home_context
from rankings.web.admin.idempotency import make_post_idempotent


class Site(admin.AdminSite):
    site_header = site_title = "Banzuke"
    index_title = "Home"
    index_template = "admin/home.html"

    @override
    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        """Adds to Django's checks: a POST is idempotent, and PermissionDenied renders a 403 page with an
        explanation.
        """
        idempotent_view = make_post_idempotent(view, self._get_list_url)

        @wraps(view)
        def handle_permission_denied(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            try:
                return idempotent_view(request, *args, **kwargs)
            except PermissionDenied:
                context = {
                    **self.each_context(request),
                    "title": "Not allowed",
                    "introduction": "Your account may not do that. A manager can put it in a group that may.",
                    "tools": [Tool("Home", reverse("admin:index"))],
                }
                return TemplateResponse(request, "admin/page.html", context, status=403)

        return super().admin_view(handle_permission_denied, cacheable)

    def _get_list_url(self, request: HttpRequest) -> str:
        """Returns the URL of the change list that `request.path` is under, or else of the home page."""
        list_urls = (model["admin_url"] for app in self.get_app_list(request) for model in app["models"])
        return next((url for url in list_urls if url and request.path.startswith(url)), reverse("admin:index"))

    @override
    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Groups the menu by MenuSection instead of by Django app."""
        apps = super().get_app_list(request, app_label)
        if app_label:
            return apps
        visible_models = {model["model"]: model for app in apps for model in app["models"]}
        sections: dict[MenuSection, list[Any]] = {section: [] for section in MenuSection}
        for entry in list_contributions("MODEL_ENTRIES"):
            if model := visible_models.get(entry.model):
                name = getattr(self.get_model_admin(entry.model), "list_title", model["name"])
                sections[entry.section].append(model | {"name": name})
        return [
            {"name": section, "app_label": section.name.lower(), "app_url": models[0]["admin_url"], "models": models}
            for section, models in sections.items()
            if models
        ]

    @override
    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        return super().index(request, build_home_context(request))


site = Site()
