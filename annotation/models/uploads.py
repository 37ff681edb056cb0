"""Files that wait between a preview and its confirmation."""

from django.db import models
from django.db.models.functions import Now

from accounts.models import Member
from annotation.formats.files import InputFile


class Upload(models.Model):
    owner = models.ForeignKey(Member, models.PROTECT, related_name="uploads")
    name = models.TextField()
    data = models.BinaryField()
    created_at = models.DateTimeField(db_default=Now())

    def file(self) -> InputFile:
        return InputFile(self.name, bytes(self.data))
