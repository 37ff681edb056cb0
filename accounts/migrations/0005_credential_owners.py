import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

# No page or command deactivates an account or removes a site admin, so only the database sees every such change.
TRIGGER = """
CREATE FUNCTION end_account_credentials() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE accounts_resetlink SET revoked_at = now()
  WHERE revoked_at IS NULL AND (creator_id = NEW.id OR user_id = NEW.id AND NOT NEW.is_active);
  IF NOT NEW.is_active THEN
    UPDATE accounts_token SET revoked_at = now()
    WHERE revoked_at IS NULL AND member_id IN (SELECT id FROM accounts_member WHERE user_id = NEW.id);
    UPDATE accounts_token SET suspended_at = now()
    WHERE suspended_at IS NULL AND owner_id IN (SELECT id FROM accounts_member WHERE user_id = NEW.id);
    UPDATE accounts_invitation SET suspended_at = now()
    WHERE suspended_at IS NULL AND owner_id IN (SELECT id FROM accounts_member WHERE user_id = NEW.id);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER end_account_credentials AFTER UPDATE ON accounts_user FOR EACH ROW
WHEN (OLD.is_active AND NOT NEW.is_active OR OLD.is_superuser AND NOT NEW.is_superuser)
EXECUTE FUNCTION end_account_credentials()
"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_idempotency_records")]

    operations = [
        *(
            operation
            for model_name in ("invitation", "token")
            for operation in (
                migrations.AddField(
                    model_name,
                    "owner",
                    models.ForeignKey("accounts.member", models.PROTECT, null=True, related_name="+"),
                ),
                migrations.AddField(model_name, "suspended_at", models.DateTimeField(null=True)),
            )
        ),
        migrations.CreateModel(
            name="ResetLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                ("creator", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")),
            ],
            options={"abstract": False},
        ),
        migrations.RunSQL([TRIGGER], "DROP FUNCTION end_account_credentials CASCADE"),
    ]
