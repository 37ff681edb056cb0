"""Multiple-choice tasks for lm-evaluation-harness and for Inspect.

A pack's papers and a scheme's text are stored once. A script in the export joins them to each item.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

import yaml

from accounts.errors import Refused
from annotation.formats.content import SECTIONS
from benchmark.exports import Files
from benchmark.exports.card import card
from benchmark.exports.record import stem
from benchmark.exports.tables import Row, in_id_order, jsonl
from benchmark.format import Document, HypothesisSet, Pack
from benchmark.item_ids import find_collisions, format_item_id
from benchmark.rendering import RENDERING_VERSION, PackRenderer, render_scheme

SETS = "hypothesis_sets"
SCRIPTS = Path(__file__).with_name("scripts")
LM_EVAL_MODULE = "goldpack_lm_eval"
INSPECT_MODULE = "goldpack_inspect"
# Inspect's choice() counts "no answer" as matching an empty target. On this one it raises an error.
HIDDEN_TARGET = "?"


@dataclass(frozen=True)
class Question:
    """`source` holds an item's pack, subject and scheme ids. It is empty for a hypothesis set."""

    id: str
    discipline: str
    text: str
    choices: list[str]
    choice_ids: list[str]
    gold: int | None
    source: dict[str, str]


Tasks = dict[str, dict[str, list[Question]]]  # By task name, then split.


def write_lm_eval(release: Document) -> Files:
    # The harness cannot run a question whose answer is hidden.
    tasks = _collect_tasks(release, include_hidden=False)
    if not tasks:
        raise Refused("All the gold in this file is hidden, and lm-evaluation-harness needs it to run.")
    files = _write_shared_files(release, tasks, LM_EVAL_MODULE)
    for task, splits in tasks.items():
        paths = {split: f"{task}-{split}.jsonl" for split in splits}
        files |= {paths[split]: jsonl(map(_build_lm_eval_row, splits[split])) for split in splits}
        files[f"{task}.yaml"] = _write_task_yaml(task, paths, release)
    names = ",".join(f"{stem(release)}_{task}" for task in tasks)
    usage = f"lm_eval --model hf --model_args pretrained=MODEL --include_path . --tasks {names}"
    return files | {"README.md": card(release, usage).encode()}


def write_inspect(release: Document) -> Files:
    tasks = _collect_tasks(release, include_hidden=True)
    files = {
        f"{task}-{split}.jsonl": jsonl(_build_inspect_row(question, release) for question in questions)
        for task, splits in tasks.items()
        for split, questions in splits.items()
    }
    usage = "\n".join(f"inspect eval {INSPECT_MODULE}.py --model MODEL -T data={path}" for path in files)
    files |= _write_shared_files(release, tasks, INSPECT_MODULE)
    return files | {"README.md": card(release, usage).encode()}


def _write_shared_files(release: Document, tasks: Tasks, module: str) -> Files:
    files = {f"{module}.py": (SCRIPTS / f"{module}.py").read_bytes()}
    pack_ids = {
        question.source["pack"]
        for splits in tasks.values()
        for questions in splits.values()
        for question in questions
        if question.source
    }
    if pack_ids:
        packs = (pack for pack in release.packs if pack.id in pack_ids)
        schemes = (scheme for scheme in release.schemes if f"gold_{scheme.id}" in tasks)
        files["packs.jsonl"] = jsonl({"id": pack.id, "text": _render_pack(release, pack)} for pack in packs)
        files["schemes.jsonl"] = jsonl({"id": scheme.id, "text": render_scheme(scheme)} for scheme in schemes)
    return files


def _render_pack(release: Document, pack: Pack) -> str:
    papers = PackRenderer(release, pack).render_papers()
    listing = "\n\n".join(f"[{alias}] {text}" for alias, text in papers.items())
    return f"Research question:\n{pack.question}\n\nPapers:\n{listing}"


def _write_task_yaml(task: str, paths: dict[str, str], release: Document) -> bytes:
    is_ranking = task == SETS
    metrics = ("acc", "hit_at_5", "mrr") if is_ranking else ("acc", "acc_norm")
    config = {
        "task": f"{stem(release)}_{task}",
        # The script resolves these against its own directory. The harness would use the working directory.
        "dataset_kwargs": {"files": paths},
        "test_split": "test" if "test" in paths else "dev",
        **({"fewshot_split": "dev"} if len(paths) == 2 else {}),
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_choice": "continuations" if is_ranking else "choices",
        "target_delimiter": "" if is_ranking else " ",
        "doc_to_target": "gold",
        "metric_list": [
            {"metric": name, "aggregation": "mean", "higher_is_better": True} for name in metrics
        ],
        "metadata": {
            "version": release.version,
            "content_hash": release.content_hash,
            "rendering_version": RENDERING_VERSION,
            "notice": release.notice,
        },
    }
    functions = {"custom_dataset": "load_items"}
    if is_ranking:
        functions = {"custom_dataset": "load_sets", "process_results": "score_set"}
    text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
    text += "".join(f"{key}: !function {LM_EVAL_MODULE}.{name}\n" for key, name in functions.items())
    return text.encode()


def _build_lm_eval_row(question: Question) -> Row:
    text = {"statement": question.text} if question.source else {"prompt": f"{question.text}\nHypothesis:"}
    return {
        "id": question.id,
        **question.source,
        "discipline": question.discipline,
        **text,
        "choices": question.choices,
        "choice_ids": question.choice_ids,
        "gold": question.gold,
    }


def _build_inspect_row(question: Question, release: Document) -> Row:
    text = {"statement": question.text}
    if not question.source:
        text = {"input": f"{question.text}\nWhich hypothesis is the true one?"}
    return {
        "id": question.id,
        **text,
        "choices": question.choices,
        "target": _format_inspect_target(question.gold),
        "metadata": {
            **question.source,
            "discipline": question.discipline,
            "choice_ids": question.choice_ids,
            "hidden": question.gold is None,
            "notice": release.notice,
        },
    }


def _format_inspect_target(gold: int | None) -> str:
    if gold is None:
        return HIDDEN_TARGET
    # After Z, Inspect numbers the choices from 1.
    return ascii_uppercase[gold] if gold < 26 else str(gold - 25)


def _collect_tasks(release: Document, *, include_hidden: bool) -> Tasks:
    tasks: Tasks = defaultdict(lambda: defaultdict(list))
    for hypothesis_set in release.hypothesis_sets:
        if include_hidden or not hypothesis_set.hidden:
            tasks[SETS][hypothesis_set.split].append(_build_set_question(hypothesis_set))
    collisions = find_collisions(release.packs)
    for pack in release.packs:
        renderer = PackRenderer(release, pack)
        for scheme in (scheme for scheme in release.schemes if scheme.subject in SECTIONS):
            label_ids = [label.id for label in scheme.labels]
            for subject in getattr(pack, SECTIONS[scheme.subject]):
                gold = subject.gold.get(scheme.id)
                if gold or (include_hidden and scheme.id in subject.asked):
                    question = Question(
                        id=format_item_id(pack.id, subject.id, scheme.id, collisions),
                        discipline=pack.discipline,
                        text=f"Statement:\n{renderer.render_subject(subject)}",
                        choices=[label.name for label in scheme.labels],
                        choice_ids=label_ids,
                        gold=label_ids.index(gold.label) if gold else None,
                        source={"pack": pack.id, "subject": subject.id, "scheme": scheme.id},
                    )
                    tasks[f"gold_{scheme.id}"][pack.split].append(question)
    return tasks


def _build_set_question(hypothesis_set: HypothesisSet) -> Question:
    ordered = in_id_order(hypothesis_set)
    return Question(
        id=ordered.id,
        discipline=ordered.discipline,
        text=f"Background: {ordered.background}\nResearch Question: {ordered.question}",
        choices=[candidate.text for candidate in ordered.candidates],
        choice_ids=[candidate.id for candidate in ordered.candidates],
        gold=ordered.gold_index,
        source={},
    )
