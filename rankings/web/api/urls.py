from django.urls import path, re_path

from rankings.registry import collect_items
from rankings.web.api.base import NoSuchPathView
from rankings.web.api.schema_views import SchemaView

PREFIX = "/api/v1/"

app_name = "api"

# An id may contain a slash, so it is always the last part of its path.
urlpatterns = [
    *collect_items("api", "urlpatterns"),
    path("schema", SchemaView.as_view()),
    re_path("", NoSuchPathView.as_view(), name="no-such-path"),
]
