from django.db import migrations

# A credential and its event were written in one transaction, the event second. Names can repeat, so its
# creator is the user of the first matching event that is not older than the credential.
TOKEN_OWNERS = """
UPDATE accounts_token token SET owner_id = (
  SELECT creator.id FROM accounts_event event
  JOIN accounts_member creator ON creator.project_id = event.project_id AND creator.user_id = event.user_id
  WHERE event.project_id = member.project_id AND event.action = 'token.create' AND event.target = token.name
    AND event.details -> 'evaluation' = 'true' AND event.at >= token.created_at
  ORDER BY event.at, event.id LIMIT 1
)
FROM accounts_member member WHERE member.id = token.member_id AND member.role = 'evaluator'
"""
INVITATION_OWNERS = """
UPDATE accounts_invitation invitation SET owner_id = (
  SELECT creator.id FROM accounts_event event
  JOIN accounts_member creator ON creator.project_id = event.project_id AND creator.user_id = event.user_id
  WHERE event.project_id = invitation.project_id AND event.action = 'invitation.create'
    AND event.target = invitation.note AND event.details ->> 'role' = invitation.role
    AND event.at >= invitation.created_at
  ORDER BY event.at, event.id LIMIT 1
)
"""
ACTIVE_MEMBERS = """
SELECT FROM accounts_member member JOIN accounts_user account ON account.id = member.user_id
WHERE member.active AND account.is_active
"""
SUSPEND_TOKENS = f"""
UPDATE accounts_token token SET suspended_at = now()
WHERE member_id IN (SELECT id FROM accounts_member WHERE role = 'evaluator')
  AND NOT EXISTS ({ACTIVE_MEMBERS} AND member.id = token.owner_id AND role = 'admin' AND NOT member.labels)
"""
SUSPEND_INVITATIONS = f"""
UPDATE accounts_invitation invitation SET suspended_at = now()
WHERE accepted_by_id IS NULL
  AND NOT EXISTS ({ACTIVE_MEMBERS} AND member.id = invitation.owner_id AND member.role = 'admin')
"""
# These do not authenticate now, and would again if their member were reactivated.
REVOKE_TOKENS = f"""
UPDATE accounts_token token SET revoked_at = now()
WHERE revoked_at IS NULL AND NOT EXISTS ({ACTIVE_MEMBERS} AND member.id = token.member_id)
"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0005_credential_owners")]

    operations = [
        migrations.RunSQL(
            [TOKEN_OWNERS, INVITATION_OWNERS, SUSPEND_TOKENS, SUSPEND_INVITATIONS, REVOKE_TOKENS],
            migrations.RunSQL.noop,
        )
    ]
