"""The Inspect task for the data files in this directory. Select one with `-T data=FILE`."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import Score, accuracy, choice, scorer, stderr
from inspect_ai.solver import multiple_choice

DIRECTORY = Path(__file__).parent


def read_rows(filename):
    with (DIRECTORY / filename).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_samples(filename):
    """Build each item's input from its pack and its scheme, which are stored once."""
    rows = read_rows(filename)
    if "statement" in rows[0]:
        packs = {row["id"]: row["text"] for row in read_rows("packs.jsonl")}
        schemes = {row["id"]: row["text"] for row in read_rows("schemes.jsonl")}
        for row in rows:
            pack = packs[row["metadata"]["pack"]]
            scheme = schemes[row["metadata"]["scheme"]]
            row["input"] = f"{pack}\n\n{row.pop('statement')}\n\n{scheme}"
    return [Sample(**row) for row in rows]


@scorer(metrics=[accuracy(), stderr()])
def choice_unless_hidden():
    """Score as `choice()` does. A sample whose gold is hidden is unscored, and records the chosen id."""
    score_choice = choice()

    async def score(state, target):
        if not state.metadata["hidden"]:
            return await score_choice(state, target)
        choice_ids = state.metadata["choice_ids"]
        chosen = [choice_ids[option.original_position] for option in state.choices if option.correct]
        return Score.unscored(answer=", ".join(chosen), explanation="The gold is hidden.")

    return score


@task
def goldpack(data):
    dataset = MemoryDataset(load_samples(data), name=Path(data).stem)
    return Task(dataset=dataset, solver=multiple_choice(), scorer=choice_unless_hidden())
