"""The prose of the OpenAPI document."""

INTRODUCTION = """\
Send plays, and read rankings at once. Every body is JSON, and no path has a trailing slash.

- Send a key as `Authorization: Bearer KEY`. A public board can be read without one.
- A 2xx reply to a play means that it is durable. Sending it again with the same `id` is safe.
- Scores are exact decimals. Where a number is described, a decimal string is taken too. Where an id is, an integer.
- An unknown field or parameter is a 400. Errors are `application/problem+json`, with a stable `code`.
"""

KEY = "From the admin, or `banzuke create_key NAME --scope read|write|admin`. A game's client sends a player token."

# These tags are listed first. Any other follows them, in registry order.
TAG_ORDER = (
    "Plays",
    "Matches",
    "Rankings",
    "Events",
    "Replays",
    "Players",
    "Tokens",
    "Boards",
    "Leagues",
    "Awards",
    "Seasons",
    "Merges",
    "Moderation",
    "Webhooks",
)

ERROR_RESPONSES = {
    400: "The request is not valid, and nothing was stored.",
    401: "The key or token is missing, unknown, expired or revoked.",
    403: "The key lacks the scope, is restricted to other boards or is used cross-origin, or a token is not allowed.",
    404: "The requested object does not exist, or is not ranked.",
    409: "The request conflicts with what is stored.",
    413: "The body is over 8 MB.",
    429: "Too many requests.",
    503: "Temporarily unavailable. The request is safe to retry.",
}
