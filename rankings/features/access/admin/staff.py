"""Admin pages for staff users and groups, and the creation of the built-in groups."""

from typing import Any, override

from axes.admin import AccessAttemptAdmin
from axes.models import AccessAttempt
from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from django.http import HttpRequest

from rankings.web.admin.contributions import list_contributions
from rankings.web.admin.default_admin import OptimisticLockAdminMixin
from rankings.web.admin.display import format_list
from rankings.web.admin.site import site

# Each group has its own permissions from the features' `ModelEntry`s, and those of the groups before it.
GROUP_NAMES = ("viewer", "moderator", "manager")


@receiver(post_migrate, sender=apps.get_app_config("rankings"))
def create_groups(using: str, **_: Any) -> None:
    """Creates the built-in groups, and resets their permissions."""
    entries = list_contributions("MODEL_ENTRIES")
    app_labels = sorted({entry.model._meta.app_label for entry in entries})
    for app_label in app_labels:
        # Django's own post_migrate handler may not have run for this app yet.
        create_permissions(apps.get_app_config(app_label), verbosity=0, using=using)
    ids_by_codename = dict(
        Permission.objects.filter(content_type__app_label__in=app_labels).values_list("codename", "pk")
    )
    permission_ids = set()
    for name in GROUP_NAMES:
        for entry in entries:
            for action in getattr(entry, name).split():
                permission_ids.add(ids_by_codename[f"{action}_{entry.model._meta.model_name}"])
        Group.objects.get_or_create(name=name)[0].permissions.set(permission_ids)


def _get_missing_permissions(user: Any) -> QuerySet[Permission]:
    """Returns the permissions that `user` lacks."""
    if user.is_superuser:
        return Permission.objects.none()
    return Permission.objects.exclude(group__user=user).exclude(user=user)


@admin.register(User, site=site)
class StaffUserAdmin(OptimisticLockAdminMixin, UserAdmin):
    """A user can neither grant a permission that they lack, nor change an account that has one."""

    list_display = ("username", "email", "roles", "is_active", "last_login")
    list_filter = ("groups", "is_active")
    readonly_fields = ("last_login", "date_joined")
    filter_horizontal = ("user_permissions",)
    actions = None
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    @admin.display(description="Roles")
    def roles(self, user: User) -> str:
        return "superuser" if user.is_superuser else format_list(user.groups.all())

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        superuser_fields = ["is_superuser", "user_permissions"] if request.user.is_superuser else []
        password = ["password"] if self.has_change_permission(request, obj) else []
        return [
            (None, {"fields": ["username", *password, "first_name", "last_name", "email"]}),
            ("Access", {"fields": ["is_active", "groups", *superuser_fields, "last_login", "date_joined"]}),
        ]

    @override
    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "groups":
            kwargs |= {
                "queryset": Group.objects.exclude(permissions__in=_get_missing_permissions(request.user)).order_by(
                    "pk"
                ),
                "widget": forms.CheckboxSelectMultiple,
                "help_text": "A viewer looks. A moderator also enters, voids and corrects plays, and hides and renames "
                "players. A manager also runs boards, seasons, files, keys, webhooks and colleagues.",
            }
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    def _can_manage_user(self, request: HttpRequest, target_user: User | None) -> bool:
        if target_user is None or request.user.is_superuser:
            return True
        missing_permissions = _get_missing_permissions(request.user)
        return not (
            target_user.is_superuser
            or missing_permissions.filter(group__user=target_user)
            or missing_permissions.filter(user=target_user)
        )

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_change_permission(request, obj) and self._can_manage_user(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return (
            super().has_delete_permission(request, obj) and self._can_manage_user(request, obj) and obj != request.user
        )

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        """Adds the fields with which users could remove their own access."""
        if obj != request.user:
            return self.readonly_fields
        groups = [] if request.user.is_superuser else ["groups"]
        return [*self.readonly_fields, "is_active", "is_superuser", *groups]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # accounts exist only for the admin
        super().save_model(request, obj, form, change)


@admin.register(Group, site=site)
class StaffGroupAdmin(OptimisticLockAdminMixin, GroupAdmin):
    """Lets superusers add custom groups. The built-in groups are read-only, since each migration resets them."""

    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return request.user.is_superuser and not (obj and obj.name in GROUP_NAMES)

    has_delete_permission = has_change_permission


site.register(AccessAttempt, AccessAttemptAdmin)
