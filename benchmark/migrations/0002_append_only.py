from django.db import migrations

from accounts.database import refuse_changes


class Migration(migrations.Migration):
    dependencies = [("benchmark", "0001_initial"), ("accounts", "0002_append_only")]

    operations = [
        refuse_changes("benchmark_release"),
        refuse_changes("benchmark_releasefile"),
        refuse_changes("benchmark_withdrawal"),
    ]
