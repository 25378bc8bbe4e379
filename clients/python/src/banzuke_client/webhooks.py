"""Checking a webhook's signature, by the Standard Webhooks scheme."""

import base64
import hmac
import re
import time
from collections.abc import Mapping

from banzuke_client.errors import BanzukeError
from banzuke_client.protocol import read_json
from banzuke_client.shapes import Message

TOLERANCE_SECONDS = 300


def verify_webhook(secret: str, headers: Mapping[str, str], body: bytes) -> Message:
    """Returns the message in a request's raw body, or raises `bad_signature`. A repeat has the same `id`."""
    lowercase_headers = {name.lower(): value for name, value in headers.items()}
    message_id, timestamp = lowercase_headers.get("webhook-id", ""), lowercase_headers.get("webhook-timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise BanzukeError("bad_signature", "The webhook-timestamp header is missing, or over 5 minutes from now.")
    digest = hmac.digest(_decode_secret(secret), f"{message_id}.{timestamp}.".encode(errors="replace") + body, "sha256")
    signatures = lowercase_headers.get("webhook-signature", "").encode(errors="replace").split()
    if not any(hmac.compare_digest(signature, b"v1," + base64.b64encode(digest)) for signature in signatures):
        raise BanzukeError("bad_signature", "The signature is not that of this body and this secret.")
    message = read_json(body)
    return Message(id=message_id, type=message["type"], timestamp=message["timestamp"], data=message["data"])


def _decode_secret(secret: str) -> bytes:
    # An empty `secret`, such as from a missing setting, would let anyone sign.
    if not (match := re.fullmatch(r"whsec_([A-Za-z0-9+/]{4,})=*", secret)):
        raise BanzukeError("invalid", "The secret must be the webhook's own, which starts with whsec_.", field="secret")
    return base64.b64decode(match[1] + "==")
