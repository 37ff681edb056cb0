"""Bulk changes in progress."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from accounts.models import Member, Project
from annotation.models.study import Round


class BulkJob(models.Model):
    """A change to `pack_ids`, applied in batches. Each batch commits together with `done_pack_count`."""

    class Kind(models.TextChoices):
        ACCEPT = "accept", "Accept labels as gold"
        SCHEME = "scheme", "Create missing items, and replan"
        REPLAN = "replan", "Replan"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FAILED = "failed"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.PROTECT, related_name="bulk_jobs")
    requested_by = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.TextField()
    pack_ids = ArrayField(models.BigIntegerField(), help_text="Ascending. Emptied when the job ends.")
    pack_count = models.IntegerField()
    done_pack_count = models.IntegerField(default=0)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempts = models.IntegerField(default=0, help_text="Consecutive attempts that ended without progress.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=Now())
    ended_at = models.DateTimeField(null=True, help_text="Null until it is finished or cancelled.")

    drawn_round = models.ForeignKey(
        Round, models.PROTECT, null=True, related_name="+", db_index=False, help_text="A new subset's round."
    )

    item_state = models.CharField(max_length=10, blank=True, help_text="The state of the items to accept.")
    cutoff = models.DateTimeField(null=True, help_text="An item that changed state later is not accepted.")
    item_count = models.IntegerField(default=0, help_text="How many items were ready at `cutoff`.")
    accepted_count = models.IntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(
                fields=["project", "id"], condition=models.Q(ended_at=None), name="pending_bulk_jobs"
            )
        ]

    def __str__(self) -> str:
        return self.title
