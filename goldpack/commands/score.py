"""`goldpack score`: ranks hypothesis sets in a file by models' logits, with no server and no database."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from accounts.errors import Refused, count
from goldpack.commands.sets import add_ranking_options, add_sets, check_out, print_ranking, read_sets
from goldpack.commands.terminal import printable, progress_bar

if TYPE_CHECKING:
    from benchmark.format import HypothesisSet
    from scoring.logit.executing import LogitConfig
    from scoring.logit.journal import Journal
    from scoring.units import Json, Result

EXAMPLES = """examples:
  goldpack score release.json --model HuggingFaceTB/SmolLM2-135M --out scores.jsonl
  goldpack score ranking.jsonl --papers papers.jsonl --out scores.jsonl --format latex \\
      --model meta-llama/Llama-3.2-1B --model google/gemma-2-2b

If it is interrupted, run the same command again: it goes on where it stopped."""

OPTIONS = ("dtype", "revision", "raw_only", "include_label", "cut_background", "context_free")
MAX_FAILURES_SHOWN = 20


@dataclass
class Scored:
    """What one model made of the sets."""

    config: LogitConfig
    provenance: Json = field(default_factory=dict)
    outputs: dict[str, Json] = field(default_factory=dict)
    failures: dict[str, Result] = field(default_factory=dict)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    add = parser.add_argument
    add_sets(parser)
    add(
        "--model",
        action="append",
        required=True,
        metavar="NAME",
        help="a Hugging Face name or a folder; repeat it to compare several",
    )
    add("--out", type=Path, required=True, metavar="FILE.jsonl", help="gets a line for each set and model")
    add("--context-free", action="store_true", help="add a question-blind baseline and PMI")
    add(
        "--cutoff",
        action="append",
        default=[],
        metavar="YYYY-MM-DD",
        help="the training cut-off: one for all models, or one for each",
    )
    add(
        "--dtype",
        choices=["auto", "float32", "bfloat16", "float16"],
        default="auto",
        help="auto: half precision on a GPU if its measured error is within 0.03, else float32",
    )
    add("--revision", default="", help="the model's branch, tag or commit")
    add("--raw-only", action="store_true", help="skip NLL, which is quicker")
    add("--include-label", action="store_true", help="count 'Hypothesis:' as part of each candidate")
    add("--cut-background", action="store_true", help="shorten the background of a set that is too long")
    add("--json", action="store_true", help="print the whole report as JSON")
    add_ranking_options(parser)


def run(args: Namespace) -> None:
    from scoring.extra import has_scoring_extra, how_to_add_scoring_extra
    from scoring.logit.journal import Journal

    configs, sets = _configs(args), read_sets(args)
    if not has_scoring_extra():
        raise Refused(how_to_add_scoring_extra())
    check_out(args.out, args.sets, args.papers)
    journal, complete = Journal(args.out), False
    try:
        if len(configs) > 1:
            _check_models(configs)
        models = [_score(config, sets, journal) for config in configs]
        journal.finish(line for model in models for line in _lines(model, sets))
        complete = not any(model.failures for model in models)
    finally:
        journal.close(keep=not complete)
    _report(models, sets, args)
    failures = [
        printable(f"{key} ({model.config.describe()}): {result.message}")
        for model in models
        for key, result in model.failures.items()
    ]
    if failures:
        message = (
            f"{count(len(failures), 'set')} could not be scored. {args.out} holds the rest, and says why."
        )
        raise Refused(message, failures[:MAX_FAILURES_SHOWN])


def _configs(args: Namespace) -> list[LogitConfig]:
    from annotation.formats.files import validated
    from scoring.logit.executing import LogitConfig

    cutoffs = args.cutoff if len(args.cutoff) > 1 else (args.cutoff or [None]) * len(args.model)
    if len(cutoffs) != len(args.model):
        raise Refused("Give --cutoff once for all models, or once for each.")
    options = {name: getattr(args, name) for name in OPTIONS}
    models = dict(zip(args.model, cutoffs, strict=True))
    return [
        validated(LogitConfig, {"model": name, "cutoff": date, **options}) for name, date in models.items()
    ]


def _check_models(configs: Sequence[LogitConfig]) -> None:
    """So that a misspelt or gated model is found now, not after hours on the others."""
    from scoring.engine.loading import locate

    for config in configs:
        locate(config)


def _score(config: LogitConfig, sets: Sequence[HypothesisSet], journal: Journal) -> Scored:
    from scoring.logit.executing import plan_unit, score_jobs
    from scoring.logit.journal import FileTurn

    scored, turn = Scored(config), FileTurn(map(plan_unit, sets), journal)
    with progress_bar(config.describe(), len(sets)) as show:
        for done, result in enumerate(score_jobs(config, turn), 1):
            journal.add(result)
            if result.output is None:
                scored.failures[result.job.key] = result
            else:
                scored.outputs[result.job.key] = result.output
            show(done)
    scored.provenance = turn.provenance
    return scored


def _lines(model: Scored, sets: Sequence[HypothesisSet]) -> Iterator[Json]:
    from scoring.logit.criteria import in_set_order

    about = {"model": model.config.model, **{key: model.provenance[key] for key in ("revision", "dtype")}}
    for each in sets:
        if failure := model.failures.get(each.id):
            yield {
                "id": each.id,
                **about,
                "candidates": [],
                "error": {"code": failure.outcome, "message": failure.message},
            }
            continue
        output = model.outputs[each.id]
        candidates = [
            {
                "id": candidate.id,
                "text": candidate.text,
                "is_gold": None if each.hidden else candidate.is_gold,
            }
            | {key: value for key, value in scores.items() if value is not None or key == "nll"}
            for candidate, scores in zip(each.candidates, in_set_order(each, output), strict=True)
        ]
        yield {"id": each.id, **about, "candidates": candidates, "background_cut": output["background_cut"]}


def _report(models: Sequence[Scored], sets: Sequence[HypothesisSet], args: Namespace) -> None:
    from scoring.logit.criteria import notices, predictions
    from scoring.ranking.report import ranking_report

    known = [each for each in sets if not each.hidden]
    if len(known) < len(sets):
        print(
            f"The gold of {count(len(sets) - len(known), 'set')} is hidden, so they get no metrics.",
            file=sys.stderr,
        )
    if not known:
        return
    names = Counter(model.config.describe() for model in models)
    systems = [
        each
        if names[model.config.describe()] == 1
        else replace(each, name=f"{each.name} ({model.config.model})")
        for model in models
        for each in predictions(model.config, model.provenance, known, model.outputs)
    ]
    extras = {
        "notices": [
            each for model in models for each in notices(model.config, model.provenance, model.outputs)
        ],
        "provenance": [model.provenance for model in models],
    }
    print_ranking(ranking_report(known, systems, args.ties) | extras, args)
