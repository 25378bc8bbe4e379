"""Every setting, from the environment. docs/operations.md describes each variable."""

import hashlib
import os
import zoneinfo
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP
from kombu.entity import Queue

from leaderboard_site import data_directory, environment, redis_options

HOME = data_directory.open_data_directory(environment.get_text("BANZUKE_HOME"))
SECRET_KEY = environment.get_text("BANZUKE_SECRET_KEY") or data_directory.load_secret_key(HOME)
DEBUG = False

INSTALLED_APPS = [
    "leaderboard_site",
    "players",
    "rankings",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "drf_spectacular_sidecar",
]

# Web

ROOT_URLCONF = "leaderboard_site.urls"
WSGI_APPLICATION = "leaderboard_site.wsgi.application"
# Per web process. Streams, queued plays and most ranking reads use no thread.
READ_THREADS, WRITE_THREADS, COMMIT_THREADS = 6, 4, 5
# The lock timeout of a write. It is shorter in web processes, where a client is waiting, than in jobs and commands.
LOCK_SECONDS = 10 if environment.get_text("_BANZUKE_PROCESS") == "web" else 60

MIDDLEWARE = [
    "leaderboard_site.middleware.serve_probes",
    "rankings.metrics.web.count_requests",
    "leaderboard_site.middleware.trust_forwarded_scheme",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "leaderboard_site.middleware.PagesCommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "leaderboard_site.middleware.DatabaseErrorMiddleware",
    "axes.middleware.AxesMiddleware",
]

# A wheel contains the top-level templates and the JavaScript client inside this package.
_package = Path(__file__).resolve().parent
_asset_root = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_asset_root / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Served directly from each app's static/ directory, so `collectstatic` is not needed.
STATIC_URL = "/static/"
STATICFILES_DIRS = [("client", _asset_root / "clients/javascript/src")]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rankings.web.api.access.KeyAuthentication"],
    "DEFAULT_THROTTLE_CLASSES": ["rankings.web.api.access.CallerThrottle"],
    "DEFAULT_PARSER_CLASSES": ["rankings.web.api.parsing.StructParser"],
    "DEFAULT_RENDERER_CLASSES": ["rankings.web.api.replies.StructRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "rankings.web.api.parsing.AlwaysJson",
    "DEFAULT_PAGINATION_CLASS": "rankings.web.api.parsing.OffsetPagination",
    "DEFAULT_SCHEMA_CLASS": "rankings.web.api.schema.OperationSchema",
    "EXCEPTION_HANDLER": "rankings.web.api.replies.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SCHEMA_PATH_PREFIX_TRIM": True,
    "SERVERS": [{"url": "/api/v1"}],
    "POSTPROCESSING_HOOKS": ["rankings.web.api.schema.add_shared_parts"],
}

# Zones come from the tzdata package alone. The host's may be older, and nodes must agree on where a day ends.
zoneinfo.reset_tzpath([])
zoneinfo.ZoneInfo.clear_cache()
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("ja", "日本語")]

# Access

ALLOWED_HOSTS = environment.get_list("BANZUKE_ALLOWED_HOSTS", ".localhost 127.0.0.1 [::1]")
TRUSTED_PROXIES = environment.get_networks("BANZUKE_TRUSTED_PROXIES")
PRIVATE_WEBHOOKS = environment.get_flag("BANZUKE_PRIVATE_WEBHOOKS")
WEBHOOK_CA_BUNDLE = environment.get_text("REQUESTS_CA_BUNDLE")
KEYLESS_READS_PER_MINUTE = environment.get_integer("BANZUKE_KEYLESS_READS_PER_MINUTE", 6000)
GUESTS_PER_MINUTE = environment.get_integer("BANZUKE_GUESTS_PER_MINUTE", 60)
STREAMS_PER_ADDRESS = environment.get_integer("BANZUKE_STREAMS_PER_ADDRESS", 500)

SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = environment.get_flag("BANZUKE_HTTPS")
# A game server may call a node over plain HTTP, and would not follow a redirect with its play.
SECURE_REDIRECT_EXEMPT = ["^api/v1/", "^metrics$"]
SECURE_HSTS_SECONDS = environment.get_integer("BANZUKE_HSTS_SECONDS", 365 * 24 * 3600) if SECURE_SSL_REDIRECT else 0
# HSTS subdomains and preloading affect other sites, so the domain's owner should set them at the proxy.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

# The default for all of Django's responses: the admin, the public pages and the scorekeeper's form.
SECURE_CSP = {
    "default-src": [CSP.NONE],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "img-src": [CSP.SELF],
    "connect-src": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "admin:login"
CSRF_FAILURE_VIEW = "leaderboard_site.csrf.render_csrf_failure"

# A lockout applies to one username at one address, so that a third party cannot lock out an admin.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "leaderboard_site.logins.get_login_address"
AXES_LOCKOUT_CALLABLE = "leaderboard_site.logins.render_lockout"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True

# SQL

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

if _database := environment.get_database("DATABASE_URL"):
    # JIT compilation takes longer than any of our queries.
    _database["SESSION_SETTINGS"] = {"jit": "off", "lock_timeout": f"{LOCK_SECONDS}s"}
    _pool_size = environment.get_integer("BANZUKE_DATABASE_CONNECTIONS", 18, minimum=2)
    # Only web processes use a pool, because Celery closes the pool whenever it closes a connection.
    if environment.get_text("_BANZUKE_PROCESS") == "web":
        _database["OPTIONS"]["pool"] = {"min_size": 1, "max_size": _pool_size, "timeout": 3, "reconnect_timeout": 3}
    else:
        _database["CONN_MAX_AGE"] = None
else:
    _database = {
        "ENGINE": "leaderboard_site.sqlite",
        "NAME": str(data_directory.create_database_file(HOME)),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "init_command": (
                # On macOS a plain fsync leaves a commit in the drive's cache.
                "PRAGMA fullfsync=ON; PRAGMA synchronous=FULL; PRAGMA cache_size=-65536; "
                # A WAL that grew during a long read is truncated to 16 MB afterwards.
                "PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=16777216"
            ),
            "transaction_mode": "IMMEDIATE",
            "timeout": LOCK_SECONDS,
        },
    }
DATABASES = {"default": _database}

# Redis

REDIS_URL = environment.get_redis_url("REDIS_URL")
ARCHIVE_ENTRIES = environment.get_integer("BANZUKE_ARCHIVE_ENTRIES", 2_000_000)
REDIS_SENTINELS = environment.get_addresses("REDIS_SENTINELS")
_cluster_urls = environment.get_redis_urls("REDIS_CLUSTER_URLS")
REDIS_CLUSTER_NODES = [redis_options.parse_address(url) for url in _cluster_urls]
if (REDIS_SENTINELS or REDIS_CLUSTER_NODES) and not REDIS_URL:
    raise ImproperlyConfigured("REDIS_SENTINELS and REDIS_CLUSTER_URLS each need REDIS_URL as well.")
_sentinel = redis_options.Sentinels(REDIS_SENTINELS, environment.get_text("REDIS_SENTINEL_PASSWORD"), REDIS_URL)
PRIVATE_REDIS_SOCKET = None if REDIS_URL else data_directory.get_redis_socket(HOME)
REDIS_URL = REDIS_URL or f"unix://{quote(str(PRIVATE_REDIS_SOCKET))}"

# Separates installs that share a Redis. It omits the host, since nodes may reach one database under several names.
REDIS_PREFIX = f"banzuke-{hashlib.sha256(_database['NAME'].encode()).hexdigest()[:8]}"


def _build_cache_settings(alias: str, url: str, timeout: float, **options: Any) -> dict[str, Any]:
    pool = {"protocol": 2, "max_connections": 256}
    return {
        "BACKEND": "django_redis.cache.RedisCache",
        # django-redis keeps one pool per URL, and redis-py ignores the fragment. A pool built from a URL never retries.
        "LOCATION": [f"{url}#{alias}"],
        "KEY_PREFIX": f"{REDIS_PREFIX}:cache",
        "OPTIONS": {
            "CLIENT_CLASS": "leaderboard_site.cache.PrefixedClient",
            "SERIALIZER": "django_redis.serializers.json.JSONSerializer",
            "SOCKET_TIMEOUT": timeout,
            "SOCKET_CONNECT_TIMEOUT": timeout,
            "CONNECTION_POOL_KWARGS": pool,
            **(_sentinel.build_cache_options(pool) if REDIS_SENTINELS and url == REDIS_URL else {}),
            **options,
        },
    }


CACHES = {
    "default": _build_cache_settings("default", REDIS_URL, 0.5, IGNORE_EXCEPTIONS=True),
    "rankings": _build_cache_settings("rankings", _cluster_urls[0] if _cluster_urls else REDIS_URL, 2),
}

# Celery. SQL records what is due, so the next tick replaces a lost message.

CELERY_BROKER_URL = environment.to_broker_url(REDIS_URL)
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {
    "max_retries": 0,
    "socket_timeout": 2,
    "socket_connect_timeout": 2,
    "ack_emulation": False,
    # A silently dropped connection is detected after twice this interval. The default takes 51 s.
    "health_check_interval": 2,
}
if REDIS_SENTINELS:
    CELERY_BROKER_URL, CELERY_BROKER_USE_SSL = _sentinel.build_broker_url(), _sentinel.tls_options
    CELERY_BROKER_TRANSPORT_OPTIONS |= _sentinel.build_broker_options()
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_TASK_DEFAULT_QUEUE = f"{REDIS_PREFIX}:tasks"
# A Redis list needs no declaration, and Redis would reject one at `maxmemory`.
CELERY_TASK_QUEUES = [Queue(CELERY_TASK_DEFAULT_QUEUE, no_declare=True)]
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_SERIALIZER = "json"
CELERY_ACCEPT_CONTENT = ["json"]
CELERY_RESULT_EXPIRES = None
CELERY_WORKER_POOL = "leaderboard_site.worker:ThreadsPerTask"
CELERY_WORKER_CONSUMER = "leaderboard_site.worker:FixedRetryConsumer"
CELERY_WORKER_CONCURRENCY = 4
# Unlimited, or the queued tasks of one slow job would fill the prefetch limit.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CELERY_BEAT_SCHEDULER = "leaderboard_site.beat:InMemoryScheduler"
CELERY_BEAT_SCHEDULE = {"tick": {"task": "rankings.tick", "schedule": 2.0, "options": {"expires": 10}}}

# Metrics

# prometheus-client enters multiprocess mode if this variable is set when it is imported. `serve` sets it for its web
# processes. In any other process the value belongs to another program.
if environment.get_text("_BANZUKE_PROCESS") != "web":
    os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
METRICS_DIRECTORY = environment.get_text("PROMETHEUS_MULTIPROC_DIR")

# Logs

LOG_LEVEL = environment.get_choice("BANZUKE_LOG_LEVEL", ["debug", "info", "warning", "error"], "info").upper()
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacted": {"()": "leaderboard_site.logs.RedactingFormatter"}},
    "filters": {"no_traceback": {"()": "leaderboard_site.logs.NoTraceback"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": "redacted",
            # The processes of `serve` log to stdout. A command's stdout is its result.
            "stream": "ext://sys.stdout" if environment.get_text("_BANZUKE_PROCESS") else "ext://sys.stderr",
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "django.security.DisallowedHost": {"filters": ["no_traceback"]},
        "django.security.csrf": {"filters": ["no_traceback"]},
        "celery.worker.consumer.consumer": {"filters": ["no_traceback"]},
        "psycopg.pool": {"level": "ERROR"},
        "_granian": {"handlers": [], "level": "ERROR", "propagate": True},
        **{app: {"level": LOG_LEVEL} for app in ("leaderboard_site", "players", "rankings")},
    },
}
