"""Calling chat models. The code of a unit is a plain function that is handed an `Ask`:

def strength(ask: Ask) -> str:
    return ask(template.fill(conclusion=text), Verdict).require().label

`dispatch.converse` runs many such functions at once, and owns concurrency, retries, storage and the budget.
"""
