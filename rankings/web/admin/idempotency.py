"""Makes every admin POST idempotent across reloads, double clicks and nodes.

Django masks the CSRF token differently in each rendered page. So the token and the values together identify one
submission of one form, including Django's own forms, and a unique FormSubmission row decides which request runs.
"""

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils import timezone

from rankings.models import FormSubmission

# Longer than a session lasts. The next login rotates the CSRF secret, so older forms are rejected anyway.
RETENTION = timedelta(days=30)
# For this long after a submission, a duplicate waits for its outcome.
TIMEOUT = timedelta(seconds=10)

DUPLICATE_MESSAGE = "That form had already been sent, so its work was not done again."
UNFINISHED_MESSAGE = (
    "That form had already been sent, and is not known to have finished. Check before you fill it in again."
)

View = Callable[..., HttpResponseBase]


def make_post_idempotent(view: View, get_redirect_url: Callable[[HttpRequest], str]) -> View:
    """Wraps `view` so that a duplicate POST is redirected to `get_redirect_url(request)` with a warning."""

    @wraps(view)
    def run_once(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST" or "csrfmiddlewaretoken" not in request.POST:
            return view(request, *args, **kwargs)
        digest = _compute_digest(request)
        if earlier_submission := _record_submission(digest):
            messages.warning(request, DUPLICATE_MESSAGE if earlier_submission.finished else UNFINISHED_MESSAGE)
            return HttpResponseRedirect(get_redirect_url(request))
        # After any other exception the row stays unfinished, since the change may have been committed.
        try:
            response = view(request, *args, **kwargs)
        except PermissionDenied, Http404:
            _finish_submission(digest, has_side_effects=False)
            raise
        _finish_submission(digest, has_side_effects=_has_side_effects(response))
        return response

    return run_once


def _compute_digest(request: HttpRequest) -> str:
    digest = hashlib.sha256(ascii([request.get_full_path(), sorted(request.POST.lists())]).encode())
    for _, files in request.FILES.lists():
        for file in files:
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
    return digest.hexdigest()


def _record_submission(digest: str) -> FormSubmission | None:
    """Inserts a submission with `digest` and returns None. If one exists, waits up to TIMEOUT for it and returns it."""
    while True:
        with transaction.atomic():
            submission, is_first = FormSubmission.objects.get_or_create(digest=digest)
        if is_first:
            return None
        # abs() keeps a node whose clock is ahead from extending the timeout.
        if submission.finished or abs(timezone.now() - submission.sent_at) > TIMEOUT:
            return submission
        time.sleep(0.1)


def _has_side_effects(response: HttpResponseBase) -> bool:
    """Returns False for an error response or a redisplayed form, which a rejection or a preview produces."""
    context = getattr(response, "context_data", None) or {}
    return response.status_code < 400 and "form" not in context and "adminform" not in context


def _finish_submission(digest: str, *, has_side_effects: bool) -> None:
    with transaction.atomic():
        if has_side_effects:
            FormSubmission.objects.filter(digest=digest).update(finished=True)
        else:
            FormSubmission.objects.filter(digest=digest).delete()
        FormSubmission.objects.filter(sent_at__lt=timezone.now() - RETENTION).delete()
