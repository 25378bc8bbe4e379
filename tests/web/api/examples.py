"""The OpenAPI document's examples, as requests."""

from rankings.web.api.schema import EXAMPLES


def send_examples(http, key, examples=EXAMPLES, after_each=lambda: None):
    """Sends the examples in order, and yields each with its reply."""
    assigned, secrets = {}, {"key": key, "nothing": None}
    for example in examples:
        method, template = example["request"].split()
        path = "/api/v1" + template.format(**example.get("path", {}) | assigned)
        secret = secrets[example.get("with", "key")]
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        reply = http.request(method, path, params=example.get("query"), json=example.get("body"), headers=headers)
        if example["request"] == "POST /webhooks":
            assigned["webhook"] = reply.json()["id"]
        if example["request"] == "POST /tokens":
            secrets["token"] = reply.json()["token"]
        if example["request"] == "GET /awards":
            assigned["id"] = reply.json()["awards"][0]["id"]
        yield example, reply
        after_each()
