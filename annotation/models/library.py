"""A project's candidate papers, and their PDFs."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models.functions import Now

from accounts.models import Project
from annotation.formats.content import Paper
from annotation.library.identity import Citation


class Reference(models.Model):
    """A paper in the library. A pack's paper has its own copy of the wording, and shares the PDF."""

    class Text(models.TextChoices):
        NO_PDF = "no_pdf", "No PDF"
        UNREAD = "unread", "PDF not yet read"
        READY = "ready", "Full text"
        SCANNED = "scanned", "Scanned PDF"
        ENCRYPTED = "encrypted", "Encrypted PDF"
        FAILED = "failed", "Unreadable PDF"

    project = models.ForeignKey(Project, models.PROTECT, related_name="references", db_index=False)
    title = models.TextField()
    authors = models.JSONField(default=list)
    year = models.SmallIntegerField(null=True)
    venue = models.TextField(blank=True)
    doi = models.TextField(blank=True)
    pmid = models.TextField(blank=True)
    url = models.TextField(blank=True)
    abstract = models.TextField(blank=True)
    source = models.TextField(blank=True, help_text="The file that first brought it, if any.")
    keys = ArrayField(models.TextField(), help_text="What a duplicate would share with it.")
    revision = models.IntegerField(db_default=1, default=1)
    shortlisted = models.BooleanField(db_default=False, default=False)
    text_state = models.CharField(max_length=10, choices=Text, db_default=Text.NO_PDF, default=Text.NO_PDF)
    text_note = models.TextField(db_default="", default="", help_text="Why text is missing, in plain words.")

    class Meta:
        indexes = [
            models.Index(fields=["project", "id"], name="references_in_order"),
            models.Index(fields=["id"], condition=models.Q(text_state="unread"), name="unread_references"),
        ]

    def __str__(self) -> str:
        return self.title

    def paper(self) -> Paper:
        return Paper.model_validate(self, from_attributes=True)

    def citation(self) -> Citation:
        return Citation.model_validate(self, from_attributes=True)


class Pdf(models.Model):
    """Large, so read it with `values` or `only`. A replacement is a new row, which a late worker misses."""

    reference = models.OneToOneField(Reference, models.CASCADE, related_name="pdf")
    name = models.TextField()
    sha256 = models.CharField(max_length=64)
    data = models.BinaryField()
    pages = ArrayField(models.TextField(), default=list, help_text="The extracted text.")
    words = SearchVectorField(null=True)
    attempts = models.SmallIntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(db_default=Now(), help_text="When a worker was last woken for it.")

    class Meta:
        indexes = [GinIndex(fields=["words"], name="pdf_words")]
