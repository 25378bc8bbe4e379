"""The Celery app. Its settings are Django's."""

import os
import warnings

from celery import Celery, signals
from kombu.transport import TRANSPORT_ALIASES

from leaderboard_site.tuning import configure_gc

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "leaderboard_site.settings")
# Celery lets variables such as CELERY_BROKER_URL override the settings, and another program's may be set here.
for _name in [name for name in os.environ if name.startswith("CELERY_") and name != "CELERY_SKIP_CHECKS"]:
    del os.environ[_name]

TRANSPORT_ALIASES.update(
    redis="leaderboard_site.broker:Transport",
    rediss="leaderboard_site.broker:Transport",
    sentinel="leaderboard_site.broker:SentinelTransport",
)

app = Celery("banzuke")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()  # for every thread

# This warning concerns pickle, which we do not accept, and it recommends an option that `serve` lacks.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
# Printed whenever the Redis connection is lost, though it concerns only tasks with `acks_late`.
warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced an optional breaking change")


@signals.worker_ready.connect
def configure_worker(**_: object) -> None:
    configure_gc()


@signals.setup_logging.connect
def disable_celery_logging_setup(**_: object) -> None:
    """Does nothing: Celery leaves logging alone once this signal has a receiver."""
