"""Published releases, which never change, and the requests that make them."""

import io
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from django.db import models
from django.db.models.functions import Now

from accounts.collector import without_collector
from accounts.models import Member, Project
from benchmark import blobs
from benchmark.format import Document, Pack, Splits


class Release(models.Model):
    """A row exists only once its file does. The database refuses to change or delete either."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="releases", db_index=False)
    version = models.IntegerField()
    notes = models.TextField(blank=True)
    licence = models.TextField(blank=True)
    url = models.TextField(blank=True, help_text="The dataset's home page.")
    creator = models.TextField(blank=True, help_text="The person or organisation that made the dataset.")
    citation = models.TextField(blank=True)
    notice = models.TextField(blank=True)
    seed = models.IntegerField()
    dev_percent = models.IntegerField()
    hidden = models.BooleanField(help_text="Whether evaluation tokens are denied the test split's gold.")
    full_texts = models.BooleanField()
    packs = models.IntegerField()
    hypothesis_sets = models.IntegerField()
    sha256 = models.CharField(max_length=64, help_text="Of the full file.")
    content_hash = models.CharField(max_length=64)
    summary = models.JSONField(help_text="What its page shows, so that the page need not open the file.")
    published_by = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    published_at = models.DateTimeField()

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_release_per_version")]

    def __str__(self) -> str:
        return f"Version {self.version}"

    @property
    def withdrawn(self) -> bool:
        return hasattr(self, "withdrawal")

    def filename(self, suffix: str) -> str:
        return f"{self.project.slug}-v{self.version}{suffix}"

    def splits(self) -> Splits:
        return Splits(seed=self.seed, dev_percent=self.dev_percent, hidden=self.hidden)

    def content(self) -> Document:
        """The full file, gold included. It takes several times the file's size in memory."""
        return self.file().parse()

    def outline(self) -> Document:
        """The same without its packs. It is cached and shared, so never change it."""
        return _outline(self.sha256)

    def each_pack(self) -> Iterator[Pack]:
        """Only the packs that are taken are parsed."""
        packs = msgspec.json.decode(self.file().sections()["packs"], type=list[msgspec.Raw])
        return (Pack.model_validate_json(bytes(pack)) for pack in packs)

    def file(self, *, public: bool = False) -> ReleaseFile:
        return self.files.get(public=public)


class ReleaseFile(models.Model):
    """The exact bytes. A release with a hidden split has a second, public file for evaluation tokens."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="files", db_index=False)
    public = models.BooleanField()
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["release", "public"], name="one_file_per_view")]

    def write(self, data: bytes) -> None:
        for number, start in enumerate(range(0, len(data), blobs.PIECE)):
            blobs.insert(ReleasePiece, file_id=self.pk, number=number, data=data[start : start + blobs.PIECE])

    def stream(self) -> Iterator[bytes]:
        for pk in self.pieces.order_by("number").values_list("pk", flat=True):
            yield from blobs.pieces(ReleasePiece, pk)

    def read(self) -> bytes:
        data = io.BytesIO()
        data.writelines(self.stream())
        return data.getvalue()

    def sections(self) -> dict[str, msgspec.Raw]:
        """The top-level values, as unparsed JSON."""
        return msgspec.json.decode(self.read(), type=dict[str, msgspec.Raw])

    def parse(self) -> Document:
        with without_collector():
            return Document.model_validate_json(self.read())


class ReleasePiece(models.Model):
    """A file is kept in pieces, because no backup can hold a value of 512 MB or more."""

    file = models.ForeignKey(ReleaseFile, models.PROTECT, related_name="pieces", db_index=False)
    number = models.IntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_piece_per_number")]


class Withdrawal(models.Model):
    """The release stays on record, but its runs stop, and it and all results on it are closed to tokens."""

    release = models.OneToOneField(Release, models.PROTECT, related_name="withdrawal")
    reason = models.TextField()
    by = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField(db_default=Now())


class Publication(models.Model):
    """An admin's request for a release, which a worker carries out."""

    class State(models.TextChoices):
        WAITING = "waiting"
        BUILDING = "building"
        PUBLISHED = "published"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.PROTECT, related_name="publications")
    requested_by = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    options = models.JSONField()
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    attempts = models.SmallIntegerField(default=0)
    error = models.TextField(blank=True)
    details = models.JSONField(default=list)
    release = models.OneToOneField(Release, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"],
                condition=models.Q(state__in=["waiting", "building"]),
                name="one_publication_at_a_time",
            )
        ]

    @property
    def finished(self) -> bool:
        return self.state in (self.State.PUBLISHED, self.State.FAILED)


@lru_cache(maxsize=2)
@without_collector()
def _outline(sha256: str) -> Document:
    sections = ReleaseFile.objects.filter(sha256=sha256)[0].sections()
    return Document.model_validate_json(msgspec.json.encode(sections | {"packs": []}))
