from rankings.engine.jobs import Job, list_subjects
from rankings.features.matches.recomputation import run_recomputations
from rankings.models import Import, RatingRecomputation
from rankings.models.imports import RUNNING_STATES


def _find_due_boards(now: int) -> list[int]:
    # Each batch of an import would restart the recomputation, so the import finishes it.
    importing = Import.objects.filter(state__in=RUNNING_STATES).values("board_id")
    return list_subjects(RatingRecomputation.objects.exclude(board_id__in=importing), "board_id")


JOBS = [Job("replay_ratings", run_recomputations, _find_due_boards)]
