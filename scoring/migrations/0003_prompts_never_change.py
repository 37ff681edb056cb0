from django.db import migrations

from accounts.database import refuse_changes


class Migration(migrations.Migration):
    dependencies = [("scoring", "0002_chat")]

    operations = [refuse_changes("scoring_promptversion")]
