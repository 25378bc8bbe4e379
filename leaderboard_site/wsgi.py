"""Django's WSGI application: the API, the pages and the admin. `serve` runs it in threads behind an event loop."""

from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()
