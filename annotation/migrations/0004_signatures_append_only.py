from django.db import migrations

from accounts.database import refuse_changes


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_library")]

    operations = [refuse_changes("annotation_signature")]
