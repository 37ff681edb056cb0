from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0010_bulk_jobs")]

    operations = [
        migrations.AddField("edit", "is_import", models.BooleanField(db_default=False, default=False)),
    ]
