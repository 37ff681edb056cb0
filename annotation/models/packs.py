"""What people read: packs, the subjects in them, and their history."""

from typing import Any

from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Left, Lower, Now

from accounts.models import Member, Project
from annotation.formats.content import Heading, Kind
from annotation.models.library import Reference

KIND_CHOICES = [(kind.value, kind.replace("_", " ").capitalize()) for kind in Kind]
KIND_ORDER = {kind.value: position for position, kind in enumerate(Kind)}

# Finds one paper in many packs. It is cut short because an index entry has a largest size.
TITLE_CHARACTERS = 60
TITLE_START = Lower(Left(KT("content__title"), TITLE_CHARACTERS))


class Pack(models.Model):
    """What one person is handed at a time. A hypothesis set is a pack with that one subject."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="packs", db_index=False)
    is_set = models.BooleanField()
    key = models.CharField(max_length=200)
    question = models.TextField()
    title = models.TextField(blank=True)
    discipline = models.TextField(blank=True)
    details = models.JSONField(default=dict)
    origin = models.TextField(blank=True)
    revision = models.IntegerField(db_default=1, default=1)
    archived = models.BooleanField(db_default=False, default=False)
    # A pack built here is released only while it is signed, and any edit takes the signature away.
    built_here = models.BooleanField(db_default=False, default=False)
    signed_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    signed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "is_set", "key"], name="one_pack_per_key")]
        indexes = [models.Index(fields=["project", "is_set", "id"], name="packs_in_order")]

    def __str__(self) -> str:
        return self.title or self.question

    @property
    def noun(self) -> str:
        """Also the start of its pages' URL names."""
        return "set" if self.is_set else "pack"

    def heading(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in Heading.model_fields}

    def current_subjects(self) -> list[Subject]:
        return sorted(self.subjects.filter(removed=False), key=Subject.place)


class Subject(models.Model):
    """A paper, conclusion, gap, claim, mismatch or hypothesis set. `content` has that kind's shape."""

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="subjects", db_index=False)
    kind = models.CharField(max_length=20, choices=KIND_CHOICES)
    key = models.CharField(max_length=200)
    position = models.IntegerField()
    content = models.JSONField()
    origin = models.TextField(blank=True)
    removed = models.BooleanField(db_default=False, default=False)
    # For a paper: its entry in the library, which holds the PDF.
    reference = models.ForeignKey(Reference, models.PROTECT, null=True, related_name="uses", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pack", "kind", "key"], name="one_subject_per_key")]
        indexes = [
            models.Index(fields=["reference"], condition=models.Q(reference__isnull=False), name="uses"),
            models.Index(TITLE_START, condition=models.Q(kind="paper"), name="papers_by_title"),
        ]

    def __str__(self) -> str:
        return str(self.content.get("title") or self.content.get("text") or "Hypothesis set")

    def place(self) -> tuple[int, int]:
        return KIND_ORDER[self.kind], self.position


class Edit(models.Model):
    """One change to a subject or, with none, to the heading or a PDF. Append-only; null means 'absent'."""

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="edits")
    subject = models.ForeignKey(Subject, models.PROTECT, null=True, related_name="edits", db_index=False)
    editor = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    revision = models.IntegerField(help_text="The pack's revision after this edit.")
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    is_import = models.BooleanField(db_default=False, default=False)
    at = models.DateTimeField(db_default=Now())


class Signature(models.Model):
    """Every signing of a pack's checklist. The one in force, if any, is also on the pack. Append-only."""

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="signatures")
    signer = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    revision = models.IntegerField()
    checklist = models.JSONField(help_text="The statements that were ticked, as they were worded.")
    note = models.TextField(blank=True, help_text="Why the findings, if there were any, are acceptable.")
    at = models.DateTimeField(db_default=Now())


class GapProposal(models.Model):
    """A gap that an annotator finds missing from a pack."""

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        DECLINED = "declined"

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="proposals")
    proposer = models.ForeignKey(Member, models.PROTECT, related_name="+")
    text = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    at = models.DateTimeField(db_default=Now())
