"""Exports and diffs. Releases never change, so each is made once and kept."""

from collections.abc import Iterator

from django.db import models

from benchmark import blobs
from benchmark.models.releases import Release


class Derived(models.Model):
    """Read it with `defer("data")`. It is ready once it has a `sha256`."""

    DIFF = "diff"

    release = models.ForeignKey(Release, models.PROTECT, related_name="derived", db_index=False)
    kind = models.CharField(max_length=20, help_text="An export format, or a diff since `base`.")
    base = models.ForeignKey(Release, models.PROTECT, null=True, related_name="+", db_index=False)
    public = models.BooleanField(help_text="Whether it is made from what evaluation tokens may see.")
    parameters = models.JSONField(default=dict, help_text="Every input other than the release files.")
    parameters_hash = models.CharField(
        max_length=64, blank=True, help_text="Stands for `parameters`, which can exceed an index row."
    )
    attempts = models.SmallIntegerField(default=0)
    error = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    size = models.BigIntegerField(default=0)
    data = models.BinaryField(default=b"")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["release", "kind", "base", "public", "parameters_hash"],
                nulls_distinct=False,
                name="derived_once",
            )
        ]

    def stream(self) -> Iterator[bytes]:
        return blobs.pieces(Derived, self.pk)

    def read(self) -> bytes:
        return b"".join(self.stream())
