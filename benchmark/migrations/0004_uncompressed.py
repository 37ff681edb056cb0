from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("benchmark", "0003_derived")]

    # Files are read in pieces, and PostgreSQL would decompress a value from its start for each piece.
    operations = [
        migrations.RunSQL(
            f"ALTER TABLE {table} ALTER COLUMN data SET STORAGE EXTERNAL", migrations.RunSQL.noop
        )
        for table in ("benchmark_releasefile", "benchmark_derived")
    ]
