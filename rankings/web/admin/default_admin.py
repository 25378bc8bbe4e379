"""Django's add and change views, for rows that can be saved in one transaction."""

from functools import partial
from typing import Any, override

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.http import HttpRequest

from rankings.web.admin.base import BaseAdmin
from rankings.web.admin.optimistic_locking import OptimisticLockMixin


class OptimisticLockAdminMixin(admin.ModelAdmin):
    """Adds OptimisticLockMixin to Django's change form."""

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        return type(form.__name__, (OptimisticLockMixin, form), {}) if change else form

    @override
    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST" or not (row := object_id and self.get_object(request, unquote(object_id))):
            return super().changeform_view(request, object_id, *args, **kwargs)
        # Django saves every column, so lock the row from the read to the save.
        with transaction.atomic():
            self.model.objects.select_for_update().filter(pk=row.pk).first()
            return super().changeform_view(request, object_id, *args, **kwargs)


class DefaultModelAdmin(OptimisticLockAdminMixin, BaseAdmin):
    """Lists the object's `@define_page` pages as tools above Django's form."""

    @override
    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self.run_with_error_page(request, partial(super().changeform_view, request, *args, **kwargs))

    @override
    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        row = context["original"]
        context |= dict.fromkeys(["show_save_and_add_another", "show_save_and_continue", "show_delete"], False)
        context["tools"] = [*self.list_tools(request, row), self.build_history_tool(row)] if row else []
        return super().render_change_form(request, context, *args, **kwargs)
