"""What a model proposes for a pack, and what a curator made of it."""

from django.db import models

from accounts.models import Member
from annotation.models import Pack, Subject, Suggestion
from scoring.models.runs import Run


class Draft(models.Model):
    """`content` stays as the model wrote it. A suggested label is never part of it."""

    class Part(models.TextChoices):
        HEADING = "heading", "Title and discipline"
        DETAILS = "details", "Paper details"
        ROLE = "role", "Paper role"
        CONCLUSION = "conclusion"
        GAP = "gap"
        CANDIDATE = "candidate", "False candidate"

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REJECTED = "rejected"

    run = models.ForeignKey(Run, models.PROTECT, related_name="drafts")
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="drafts")
    paper = models.ForeignKey(Subject, models.PROTECT, null=True, related_name="drafts")
    part = models.CharField(max_length=20, choices=Part)
    content = models.JSONField()
    suggestion = models.OneToOneField(Suggestion, models.PROTECT, null=True, related_name="+")
    source = models.TextField(help_text="The model and the prompt.")
    basis = models.CharField(max_length=64, help_text="A digest of the wording that it was made for.")
    shortened = models.JSONField(help_text="By paper id, the share that the model read, where not all.")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    edited = models.BooleanField(default=False)
    decider = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)

    def place(self) -> tuple[int, int, int]:
        """Details come before roles, because accepting them retires the item that a role stands beside."""
        return self.Part.values.index(self.part), self.paper_id or 0, self.pk
