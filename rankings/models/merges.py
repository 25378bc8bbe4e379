"""The progress of each merge's stored results."""

from django.db import models

from rankings.models.boards import Merge, generate_token


class MergeResult(models.Model):
    """One of a merge's two results. The one that `Merge.result` names is served while a job updates the other.

    Its standings are in the ranking named `Merge.get_ranking_name(token)`.
    """

    merge = models.ForeignKey(Merge, models.CASCADE, related_name="results")
    token = models.CharField(max_length=16, default=generate_token)
    writer = models.CharField(max_length=16, blank=True, help_text="The one run of the job that may change it.")
    parts = models.TextField(blank=True, help_text="The rankings that it adds up. Empty until it has every player.")
    requests = models.BigIntegerField(default=0, help_text="The merge's requests that it has met.")
    arrivals = models.BigIntegerField(default=0, help_text="The sequence number of the last play that it includes.")

    def __str__(self) -> str:
        return self.token
