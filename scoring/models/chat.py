"""Chat-model endpoints, users' prompts, and every call that was made."""

from functools import cached_property

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Member, Project
from scoring.chat.endpoints import PROVIDERS, EndpointSettings
from scoring.models.runs import Run


class Endpoint(models.Model):
    """A model that any project may call. It holds the name of a key's variable, never a key."""

    class Check(models.TextChoices):
        WAITING = "waiting"
        PASSED = "passed"
        FAILED = "failed"

    name = models.SlugField(unique=True)
    stored_settings = models.JSONField()
    retired = models.BooleanField(default=False)
    open_to_tokens = models.BooleanField(default=False)
    quiet_until = models.DateTimeField(null=True, help_text="The end of the wait that it last asked for.")
    check_state = models.CharField(max_length=10, choices=Check, blank=True)
    check_message = models.TextField(blank=True)
    attempts = models.SmallIntegerField(db_default=0, default=0, help_text="At its latest check.")

    def __str__(self) -> str:
        return self.name

    @cached_property
    def settings(self) -> EndpointSettings:
        return EndpointSettings.model_validate(self.stored_settings)

    def admits(self, member: Member) -> bool:
        """Whether the member's runs may spend on it."""
        return self.open_to_tokens or member.is_curator

    @property
    def provider_title(self) -> str:
        return PROVIDERS[self.settings.provider].title


class PromptVersion(models.Model):
    """A project's own wording of a prompt. The database refuses to change or delete one."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="prompts", db_index=False)
    family = models.CharField(max_length=50)
    version = models.CharField(max_length=50)
    text = models.TextField()
    author = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "family", "version"], name="one_text_per_prompt_version"
            )
        ]

    def __str__(self) -> str:
        return f"{self.family}/{self.version}"


class Call(models.Model):
    """One request, written before it is sent. Until it has an outcome, it holds a place at its endpoint."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="calls", db_index=False)
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="calls")
    unit = models.TextField(help_text="The unit's key.")
    digest = models.CharField(max_length=50)
    prompt = models.CharField(max_length=101)
    request = models.TextField(help_text="The JSON that was sent.")
    response = models.TextField(db_default="", default="", help_text="What came back, whole.")
    text = models.TextField(db_default="", default="", help_text="What the model wrote.")
    model = models.TextField(db_default="", default="", help_text="The model, as the provider names it.")
    outcome = models.CharField(max_length=10, db_default="", default="")
    message = models.TextField(db_default="", default="")
    input_tokens = models.IntegerField(null=True)
    output_tokens = models.IntegerField(null=True)
    cost = models.FloatField(help_text="In dollars. Without reported tokens, the most that it can have cost.")
    seconds = models.FloatField(null=True)
    replay = models.BooleanField(
        db_default=False, default=False, help_text="Whether its unit, taken up again, gets this reply."
    )
    failure_count = models.SmallIntegerField(
        db_default=0, default=0, help_text="Its request's transient failures so far, this call included."
    )
    started_at = models.DateTimeField(db_default=Now())
    held_until = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["run", "unit"], name="calls_of_unit"),
            models.Index(fields=["run", "id"], name="calls_of_run"),
            models.Index(fields=["endpoint"], condition=Q(outcome=""), name="calls_in_flight"),
        ]


class Spending(models.Model):
    """Totals over a run's calls, kept so that admitting a call does not add them all up."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="+")
    committed = models.FloatField(default=0)
    committed_tokens = models.BigIntegerField(db_default=0, default=0)
    failure_count = models.IntegerField(
        db_default=0, default=0, help_text="The consecutive failed calls with which the last turn ended."
    )
