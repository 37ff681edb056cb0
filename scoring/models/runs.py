"""Runs, their units, and what they predicted."""

from dataclasses import fields

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Member, Project
from benchmark.models import Release
from scoring.units import Predicted


class Grid(models.Model):
    """The runs that one request started."""

    creator = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    idempotency_key = models.CharField(max_length=200, blank=True)
    request_digest = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["creator", "idempotency_key"], condition=~Q(idempotency_key=""), name="start_once"
            )
        ]


class Run(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.PROTECT, related_name="runs")
    grid = models.ForeignKey(Grid, models.PROTECT, related_name="runs")
    creator = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=40)
    name = models.TextField()
    config = models.JSONField()
    release = models.ForeignKey(Release, models.PROTECT, null=True, related_name="runs")
    split = models.CharField(max_length=10, blank=True)
    limit = models.IntegerField(null=True)
    hidden = models.BooleanField(
        help_text="Whether it covers items whose gold evaluation tokens may not see."
    )
    queue = models.CharField(max_length=40, blank=True)
    size = models.IntegerField(help_text="The number of its units.")
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE)
    message = models.TextField(blank=True, help_text="Why it is paused, or why it failed.")
    attempts = models.SmallIntegerField(db_default=0, default=0, help_text="At its summary.")
    provenance = models.JSONField(default=dict)
    report = models.JSONField(null=True)
    public = models.JSONField(null=True)
    created_at = models.DateTimeField(db_default=Now())
    activated_at = models.DateTimeField(db_default=Now())
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["queue"], condition=Q(state="active"), name="active_runs")]

    def __str__(self) -> str:
        return self.name


class Unit(models.Model):
    """Open while its outcome is empty. A worker's write counts only under the attempt that it claimed."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="units", db_index=False)
    key = models.TextField()
    input = models.JSONField()
    outcome = models.CharField(max_length=30, db_default="", default="")
    message = models.TextField(db_default="", default="")
    output = models.JSONField(null=True)
    detail = models.BinaryField(db_default=b"", default=b"")
    cost = models.FloatField(db_default=0, default=0)
    fingerprint = models.CharField(max_length=64, db_default="", default="")
    attempt = models.IntegerField(db_default=0, default=0)
    crashes = models.IntegerField(db_default=0, default=0)
    holder = models.UUIDField(null=True)
    free_at = models.DateTimeField(null=True, help_text="When its lease ends.")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_unit_per_key")]
        indexes = [
            models.Index(fields=["run", "id"], condition=Q(outcome=""), name="open_units"),
            models.Index(
                fields=["run", "crashes"], condition=Q(outcome="", crashes__gt=0), name="crashed_units"
            ),
            models.Index(fields=["holder"], condition=Q(holder__isnull=False), name="held_units"),
            models.Index(fields=["fingerprint"], condition=~Q(fingerprint=""), name="cached_units"),
        ]


class Prediction(models.Model):
    """A stored `Predicted`. Rows never change: each summary of the run replaces them with new ones."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="predictions", db_index=False)
    key = models.CharField(max_length=200)
    name = models.TextField()
    scheme = models.CharField(max_length=50, blank=True, help_text="Empty on the ranking track.")
    answers = models.JSONField()
    answered = models.IntegerField()
    asked = models.IntegerField()
    cost = models.FloatField()
    baseline = models.BooleanField(default=False)
    cutoff = models.DateField(null=True)
    tolerance = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "scheme", "key"], name="one_prediction_per_key")
        ]

    def __str__(self) -> str:
        return self.name

    def predicted(self) -> Predicted:
        return Predicted(**{field.name: getattr(self, field.name) for field in fields(Predicted)})
