"""Evaluates mock models on the Inspect exports in `public/` and `full/`, and prints the logs as JSON.

It runs as a process of its own, because Inspect needs the thread's event loop and reconfigures logging.
"""

import json

import inspect_ai
from inspect_ai.dataset import json_dataset
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice


def evaluate(task, respond, **task_args):
    def generate(messages, *_):
        output = ModelOutput.from_content("mockllm", respond(messages[-1].text))
        return output.model_copy(update={"usage": ModelUsage()})  # Or the mock downloads a tokenizer.

    model = get_model("mockllm/model", custom_outputs=generate, memoize=False)
    [log] = inspect_ai.eval(task, model=model, task_args=task_args, display="none")
    return log.model_dump(mode="json", include={"status", "error", "results", "samples"})


def choose_true_candidate(prompt):
    [line] = (line for line in prompt.splitlines() if line.endswith("carbon dioxide."))
    return f"ANSWER: {line.partition(')')[0]}"


def abstain(prompt):
    return "I cannot tell"


if __name__ == "__main__":
    hidden_dataset = json_dataset("public/hypothesis_sets-test.jsonl")
    plain_task = inspect_ai.Task(hidden_dataset, solver=multiple_choice(), scorer=choice())
    items = "gold_strength-test.jsonl"
    logs = {
        "correct": evaluate(
            "full/goldpack_inspect.py", choose_true_candidate, data="hypothesis_sets-test.jsonl"
        ),
        "abstaining": evaluate("full/goldpack_inspect.py", abstain, data=items),
        "hidden_abstaining": evaluate("public/goldpack_inspect.py", abstain, data=items),
        "hidden_answering": evaluate("public/goldpack_inspect.py", lambda prompt: "ANSWER: A", data=items),
        "hidden_plain_scorer": evaluate(plain_task, abstain),
    }
    print(json.dumps(logs))
