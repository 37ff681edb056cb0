from django.db import migrations, models

COUNT_TOKENS = """
UPDATE scoring_spending AS spending SET committed_tokens = used.token_count
FROM (
    SELECT run_id, coalesce(sum(input_tokens), 0) + coalesce(sum(output_tokens), 0) AS token_count
    FROM scoring_call GROUP BY run_id
) AS used
WHERE used.run_id = spending.run_id
"""


class Migration(migrations.Migration):
    dependencies = [("scoring", "0009_no_unit_retries")]

    operations = [
        migrations.AddField(
            model_name="call",
            name="failure_count",
            field=models.SmallIntegerField(
                db_default=0,
                default=0,
                help_text="Its request's transient failures so far, this call included.",
            ),
        ),
        migrations.AddField(
            model_name="spending",
            name="failure_count",
            field=models.IntegerField(
                db_default=0,
                default=0,
                help_text="The consecutive failed calls with which the last turn ended.",
            ),
        ),
        migrations.AddField(
            model_name="spending",
            name="committed_tokens",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.RunSQL(COUNT_TOKENS, migrations.RunSQL.noop),
    ]
