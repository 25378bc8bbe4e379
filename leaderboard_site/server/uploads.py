"""Decides, from its headers alone, whether a request may have a body larger than the API's limit."""

from functools import partial

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest, parse_cookie

from leaderboard_site.server.requests import Environ
from leaderboard_site.server.threads import read_in_thread
from rankings.rules.problems import TooLarge
from rankings.web.api.parsing import MAX_BODY_BYTES, build_body_size_error
from rankings.web.api.replies import to_problem


async def authorize_upload(path: str, environ: Environ) -> None:
    """Raises TooLarge unless the request is a multipart admin form from a logged-in user who may add imports."""
    if not (path.startswith("/admin/") and environ.get("CONTENT_TYPE", "").startswith("multipart/")):
        raise build_body_size_error()
    session_key = parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME)
    is_allowed = await read_in_thread(partial(_has_upload_permission, session_key)) if session_key else False
    if not is_allowed:
        raise TooLarge(
            f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MB. Log in as a user who may upload files."
        )


def _has_upload_permission(session_key: str) -> bool:
    request = HttpRequest()
    request.session = SessionStore(session_key)
    try:
        user = auth.get_user(request)
        return user.is_staff and user.has_perm("rankings.add_import")
    except DataError:  # PostgreSQL rejects a session key that contains NUL.
        return False
    except (OperationalError, InterfaceError) as error:
        raise to_problem(error) from error
