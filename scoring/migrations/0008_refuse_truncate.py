from django.db import migrations

# Row triggers do not fire on TRUNCATE.
EACH_PERMANENT_TABLE = """
DO $$
DECLARE name regclass;
BEGIN
  FOR name IN SELECT tgrelid FROM pg_trigger WHERE tgname = 'refuse_changes' LOOP
    EXECUTE format('{}', name);
  END LOOP;
END $$
"""
CREATE = "CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON %s EXECUTE FUNCTION refuse_change()"
DROP = "DROP TRIGGER IF EXISTS refuse_truncate ON %s"


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_signatures_append_only"),
        ("benchmark", "0002_append_only"),
        ("scoring", "0007_attempts"),
    ]

    operations = [
        migrations.RunSQL([EACH_PERMANENT_TABLE.format(CREATE)], [EACH_PERMANENT_TABLE.format(DROP)])
    ]
