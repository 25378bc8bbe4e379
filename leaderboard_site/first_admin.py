"""The one-time link that creates the first admin.

A link is a row in the sessions table, keyed by a hash of its token. So it expires, works on every node, and is
consumed by a DELETE that succeeds for only one request.
"""

import hashlib
import secrets
from datetime import timedelta

from django.contrib import auth
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from rankings.web.admin.site import site

LINK_LIFETIME = timedelta(days=1)
KEY_PREFIX = "setup:"


def issue_link() -> str | None:
    """Returns the link's path, or None if there is an admin already."""
    if _has_admin():
        return None
    token = secrets.token_urlsafe(24)
    Session.objects.create(session_key=_build_session_key(token), expire_date=timezone.now() + LINK_LIFETIME)
    return f"{reverse('first-admin')}?token={token}"


def _has_admin() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


def _build_session_key(token: str) -> str:
    return KEY_PREFIX + hashlib.sha256(token.encode()).hexdigest()[:32]


def _find_link(token: str) -> QuerySet[Session]:
    return Session.objects.filter(session_key=_build_session_key(token), expire_date__gt=timezone.now())


def _create_admin(token: str, user: User) -> bool:
    """Saves `user` as a superuser and deletes all links. Returns False if the link for `token` was already used."""
    with transaction.atomic():
        links = Session.objects.filter(session_key__startswith=KEY_PREFIX)
        if _build_session_key(token) not in links.select_for_update().order_by("pk").values_list("pk", flat=True):
            return False
        links.delete()
        user.is_staff = user.is_superuser = True
        user.save()
    return True


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def render_setup(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    context = {"site_header": site.site_header, "site_title": site.site_title}
    if not _has_admin() and _find_link(token).exists():
        form: UserCreationForm = UserCreationForm(request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return render(request, "site/first_admin.html", context | {"form": form})
        user = form.save(commit=False)
        if _create_admin(token, user):
            auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
            return redirect("admin:index")
    return render(request, "site/first_admin.html", context, status=404)
