"""The client for Banzuke leaderboards."""

from banzuke_client.client import AsyncBanzuke, Banzuke
from banzuke_client.errors import BanzukeError
from banzuke_client.webhooks import verify_webhook

__all__ = ["AsyncBanzuke", "Banzuke", "BanzukeError", "verify_webhook"]
