import django.db.models.deletion
from django.db import migrations, models

from accounts.database import refuse_changes

CUT = """
INSERT INTO benchmark_releasepiece (file_id, number, data)
SELECT id, number, substring(data FROM number * 8388608 + 1 FOR 8388608)
FROM benchmark_releasefile, generate_series(0, (length(data) - 1) / 8388608) AS number
"""


class Migration(migrations.Migration):
    # The second gives every table that refuses changes its trigger, and must not find this one.
    dependencies = [("benchmark", "0004_uncompressed"), ("scoring", "0008_refuse_truncate")]

    operations = [
        migrations.CreateModel(
            name="ReleasePiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("data", models.BinaryField()),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="pieces",
                        to="benchmark.releasefile",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("file", "number"), name="one_piece_per_number")
                ]
            },
        ),
        migrations.RunSQL("ALTER TABLE benchmark_releasepiece ALTER COLUMN data SET STORAGE EXTERNAL"),
        migrations.RunSQL(CUT),
        refuse_changes("benchmark_releasepiece"),
        migrations.RunSQL(
            "CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON benchmark_releasepiece EXECUTE FUNCTION refuse_change()"
        ),
        migrations.RemoveField(model_name="releasefile", name="data"),
        # A dropped column keeps its space until the table is rewritten.
        migrations.RunSQL("CLUSTER benchmark_releasefile USING benchmark_releasefile_pkey"),
    ]
