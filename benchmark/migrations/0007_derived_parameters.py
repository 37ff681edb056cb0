from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmark", "0006_release_url_and_creator")]

    operations = [
        migrations.RemoveConstraint(model_name="derived", name="derived_once"),
        migrations.AddField(
            model_name="derived",
            name="parameters",
            field=models.JSONField(default=dict, help_text="Every input other than the release files."),
        ),
        migrations.AddField(
            model_name="derived",
            name="parameters_hash",
            field=models.CharField(
                blank=True, help_text="Stands for `parameters`, which can exceed an index row.", max_length=64
            ),
        ),
        migrations.AddConstraint(
            model_name="derived",
            constraint=models.UniqueConstraint(
                fields=("release", "kind", "base", "public", "parameters_hash"),
                name="derived_once",
                nulls_distinct=False,
            ),
        ),
    ]
