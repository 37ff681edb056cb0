from django.db import migrations

from accounts.database import refuse_changes

FUNCTION = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'This row of % is a permanent record.', TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]

    operations = [
        migrations.RunSQL([FUNCTION], "DROP FUNCTION refuse_change"),
        refuse_changes("accounts_event"),
    ]
