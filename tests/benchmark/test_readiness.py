"""The cost of `releases/next/` on tables that have no statistics."""

from django.db import connection

from accounts.database import fetch
from benchmark.readiness import readiness
from tests.fixtures.team import pack_record


def count_plan_rows(plan):
    """Return the rows that the plan's nodes produced or filtered out, with at least one for each loop."""
    removed_count = sum(value for key, value in plan.items() if key.startswith("Rows Removed"))
    own_count = max(plan["Actual Rows"] + removed_count, 1) * plan["Actual Loops"]
    return own_count + sum(map(count_plan_rows, plan.get("Plans", [])))


def measure_readiness(actor):
    row_counts = []

    def explain_query(execute, sql, params, many, context):
        if sql.startswith("SELECT") and "annotation_" in sql:
            execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", params, many, context)
            row_counts.append(count_plan_rows(context["cursor"].fetchone()[0][0]["Plan"]))
        return execute(sql, params, many, context)

    with connection.execute_wrapper(explain_query):
        readiness(actor)
    return sum(row_counts)


def make_pack(key, size):
    papers = [{"id": f"p{number}", "title": f"Paper {number}"} for number in range(size)]
    conclusions = [
        {"id": f"c{number}", "text": f"Conclusion {number}", "gold": {"strength": "weak"}}
        for number in range(size)
    ]
    return pack_record(key, papers=papers, conclusions=conclusions)


def test_readiness_reads_rows_linearly(team):
    team.load(make_pack("small", 50))
    small_row_count = measure_readiness(team.admin)
    team.load(make_pack("large", 450))
    large_row_count = measure_readiness(team.admin)
    assert large_row_count <= 12 * small_row_count
    assert fetch("SHOW enable_nestloop", {}) == [("on",)]
