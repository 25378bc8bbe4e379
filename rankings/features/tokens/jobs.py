from rankings.features.tokens.rejections import delete_old_rejections
from rankings.features.tokens.runs import delete_old_runs
from rankings.features.tokens.service import delete_expired_tokens

CLEANUPS = [delete_expired_tokens, delete_old_runs, delete_old_rejections]
