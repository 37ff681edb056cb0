"""What is known of the secrecy of each release's gold. All of it can be recomputed from the release files."""

from django.db import models

from benchmark.models.releases import Release


class ItemIndex(models.Model):
    """The fingerprints of a release's items, so that matching them needs no release file."""

    release = models.OneToOneField(Release, models.PROTECT, related_name="item_index")
    data = models.BinaryField(help_text="A benchmark.disclosure.matching.Index, as MessagePack.")
    disclosed_items = models.JSONField(default=list, help_text="The items that its SplitDisclosure counts.")


class SplitDisclosure(models.Model):
    """How much of a hidden split's gold is open in any version. A later version can add to it."""

    release = models.OneToOneField(Release, models.PROTECT, related_name="disclosure")
    item_count = models.IntegerField(help_text="The test split's hypothesis sets and items with gold.")
    disclosed_count = models.IntegerField(help_text="Those whose gold or raw labels tokens could read.")
    versions = models.JSONField(help_text="The versions in which they could.")
