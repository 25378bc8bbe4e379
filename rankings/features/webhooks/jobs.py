from rankings.engine.jobs import Job, list_subjects
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.webhooks.sending import deliver_messages, find_due_deliveries, find_expired_deliveries

JOBS = [Job("deliver_webhooks", deliver_messages, lambda now: list_subjects(find_due_deliveries(), "webhook_id"))]
CLEANUPS = [lambda: delete_in_batches(find_expired_deliveries())]
