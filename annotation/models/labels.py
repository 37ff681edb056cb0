"""What people are asked, what they answer, and what becomes gold."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from accounts.models import Member, Project
from annotation.formats.content import SchemeText
from annotation.models.packs import KIND_CHOICES, Pack, Subject


class Scheme(models.Model):
    """A question with its labels, asked of every subject of one kind. It holds its current wording."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="schemes")
    key = models.SlugField(db_index=False)
    name = models.CharField(max_length=200)
    subject = models.CharField(max_length=20, choices=KIND_CHOICES)
    ordered = models.BooleanField()
    active = models.BooleanField(default=True)
    version = models.IntegerField(default=1)
    question = models.TextField()
    labels = models.JSONField(help_text="In order, each with id, name and definition.")
    rule = models.TextField(blank=True)
    guideline = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_scheme_per_key")]

    def __str__(self) -> str:
        return self.name

    @property
    def names(self) -> dict[str, str]:
        """Label names by id, in the scheme's order."""
        return {label["id"]: label["name"] for label in self.labels}

    def text(self) -> SchemeText:
        return SchemeText.model_validate(self, from_attributes=True)


class SchemeVersion(models.Model):
    """Every wording that a scheme has had, the current one included. Append-only."""

    scheme = models.ForeignKey(Scheme, models.PROTECT, related_name="versions", db_index=False)
    number = models.IntegerField()
    text = models.JSONField(help_text="A SchemeText.")
    name = models.CharField(max_length=200, db_default="", help_text="Empty in the oldest versions.")
    ordered = models.BooleanField(null=True, help_text="Null where the name is empty.")
    author = models.ForeignKey(Member, models.PROTECT, related_name="+")
    at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scheme", "number"], name="one_text_per_version")]


class Item(models.Model):
    """One scheme asked of one wording of a subject. An edit retires it, labels and all, for a new one."""

    class State(models.TextChoices):
        OPEN = "open", "Waiting for labels"
        SINGLE = "single", "Labelled once"
        AGREED = "agreed"
        DISPUTED = "disputed"
        SETTLED = "settled"

    project = models.ForeignKey(Project, models.PROTECT, related_name="items", db_index=False)
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="items")
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="items", db_index=False)
    scheme = models.ForeignKey(Scheme, models.PROTECT, related_name="items", db_index=False)
    revision = models.IntegerField(help_text="The pack's revision when this wording was set.")
    outdated = models.BooleanField(db_default=False, default=False, help_text="Its wording was edited.")
    # Outdated, or its pack is archived, or its scheme is switched off. Almost every query filters on it.
    retired = models.BooleanField(db_default=False, default=False)
    places = models.SmallIntegerField(db_default=0, default=0, help_text="How many people are asked.")
    state = models.CharField(max_length=10, choices=State, db_default=State.OPEN, default=State.OPEN)
    gold = models.ForeignKey("Decision", models.PROTECT, null=True, related_name="+", db_index=False)
    replanned_at = models.DateTimeField(null=True, help_text="When `replan` last changed this row.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["subject", "scheme"], condition=models.Q(outdated=False), name="one_current_item"
            )
        ]
        indexes = [
            models.Index(
                fields=["project", "state", "pack", "id"],
                condition=models.Q(retired=False),
                name="items_by_state",
            )
        ]

    def __str__(self) -> str:
        return f"{self.pack.key}/{self.subject.key}/{self.scheme.key}"


class Label(models.Model):
    """One member's blind answer. It counts once `final`, and from then the database refuses to change it."""

    item = models.ForeignKey(Item, models.PROTECT, related_name="labels", db_index=False)
    annotator = models.ForeignKey(Member, models.PROTECT, related_name="answers")
    value = models.CharField(max_length=50, blank=True, help_text="A label id. Empty if skipped.")
    note = models.TextField(blank=True, help_text="For a skip, the reason.")
    revision = models.IntegerField(db_default=1, default=1)
    scheme_version = models.IntegerField()
    final = models.BooleanField(default=False)
    source = models.TextField(blank=True, help_text="The file it was imported from, if any.")
    at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "annotator"], name="one_label_each")]


class LabelRevision(models.Model):
    """What a label said before it was corrected. Append-only."""

    label = models.ForeignKey(Label, models.PROTECT, related_name="earlier")
    revision = models.IntegerField()
    value = models.CharField(max_length=50, blank=True)
    note = models.TextField(blank=True)
    scheme_version = models.IntegerField()
    at = models.DateTimeField()


class Decision(models.Model):
    """Gold. Append-only: `Item.gold` points to the one in force."""

    class Basis(models.TextChoices):
        AGREED = "agreed"
        ADJUDICATED = "adjudicated"
        SINGLE = "single"
        IMPORTED = "imported"
        EXCLUDED = "excluded"

    item = models.ForeignKey(Item, models.PROTECT, related_name="decisions")
    value = models.CharField(max_length=50, blank=True, help_text="A label id. Empty if excluded.")
    basis = models.CharField(max_length=12, choices=Basis)
    reason = models.TextField(blank=True, help_text="The curator's reason, or the source of imported gold.")
    label_ids = ArrayField(models.BigIntegerField(), db_default=[], help_text="The final labels it rests on.")
    decider = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField(db_default=Now())
