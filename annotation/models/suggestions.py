"""A model's answer to a scheme's question: neither a label nor gold."""

from django.db import models

from annotation.models.labels import Item, Scheme
from annotation.models.packs import Pack


class Suggestion(models.Model):
    """No agreement, decision or release reads it, and it is as hidden as a label.

    It has an item once a curator accepts its draft. An edit retires the item, and the suggestion with it.
    """

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="suggestions")
    scheme = models.ForeignKey(Scheme, models.PROTECT, related_name="+", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, null=True, related_name="suggestions")
    value = models.CharField(max_length=50, help_text="A label id.")
    source = models.TextField(help_text="The model and the prompt.")

    @property
    def name(self) -> str:
        return self.scheme.names.get(self.value, self.value)
