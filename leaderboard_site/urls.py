from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from leaderboard_site import first_admin, health
from rankings.metrics.web import MetricsView
from rankings.web.admin.site import site
from rankings.web.api.schema_views import render_docs

urlpatterns: list[URLPattern | URLResolver] = [
    path("healthz", health.check_liveness),
    path("readyz", health.check_readiness),
    path("metrics", MetricsView.as_view()),
    path("setup/", first_admin.render_setup, name="first-admin"),
    path("api/v1/", include("rankings.web.api.urls")),
    path("api/docs", render_docs, name="api-docs"),
    path("play/", RedirectView.as_view(url="/static/game/index.html")),
    path("admin/", site.urls),
    path("", include("rankings.web.pages.urls")),
]
handler404 = "rankings.features.leaderboards.pages.views.render_not_found"
