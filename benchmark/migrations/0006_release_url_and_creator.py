from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmark", "0005_release_pieces")]

    operations = [
        migrations.AddField(
            model_name="release",
            name="url",
            field=models.TextField(blank=True, help_text="The dataset's home page."),
        ),
        migrations.AddField(
            model_name="release",
            name="creator",
            field=models.TextField(blank=True, help_text="The person or organisation that made the dataset."),
        ),
    ]
