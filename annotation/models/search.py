"""The search index. It is derived data: annotation/search.py rebuilds whatever is missing or behind."""

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models

from annotation.models.library import Reference
from annotation.models.packs import Pack


class Words(models.Model):
    revision = models.IntegerField(help_text="The owner's revision that was indexed.")
    words = SearchVectorField()

    class Meta:
        abstract = True
        indexes = [GinIndex(fields=["words"], name="%(class)s_index")]


class PackWords(Words):
    owner = models.OneToOneField(Pack, models.CASCADE, primary_key=True, related_name="indexed")


class ReferenceWords(Words):
    owner = models.OneToOneField(Reference, models.CASCADE, primary_key=True, related_name="indexed")
