from django.db import migrations

from accounts.database import refuse_changes


class Migration(migrations.Migration):
    dependencies = [("annotation", "0001_initial"), ("accounts", "0002_append_only")]

    operations = [
        refuse_changes("annotation_label", when="OLD.final"),
        refuse_changes("annotation_labelrevision"),
        refuse_changes("annotation_decision"),
        refuse_changes("annotation_schemeversion"),
        refuse_changes("annotation_edit"),
    ]
