from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "leaderboard_site"

    def ready(self) -> None:
        # These imports bind the shared tasks to our Celery app, and register the system checks.
        import_module("leaderboard_site.celery")
        import_module("leaderboard_site.checks")
