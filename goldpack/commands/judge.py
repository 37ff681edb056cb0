"""`goldpack judge`: a chat model ranks the hypothesis sets in a file, with no server and no database."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from accounts.errors import Refused, count
from annotation.formats.files import InputFile
from goldpack.commands.endpoint import add_settings, read_settings
from goldpack.commands.sets import add_ranking_options, add_sets, check_out, print_ranking, read_sets
from goldpack.commands.terminal import printable, progress_bar
from scoring.chat.asking import Ask
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.estimate import estimate
from scoring.chat.ledger import (
    DEFAULT_BUDGET,
    DEFAULT_TOKEN_BUDGET,
    FileLedger,
    dollars,
    resolve_token_budget,
)
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Template
from scoring.judge.ranking import MAX_SHUFFLES, PROMPT, REPLY_TOKENS, rank

if TYPE_CHECKING:
    from benchmark.format import HypothesisSet
    from scoring.judge.trials import Trial, Verdict

Work = Callable[[Ask], list[int]]

EXAMPLES = """With --base-url, the server is taken to be OpenAI-compatible, and is sent only the key that
--api-key-env names. Without it, --model decides: a folder or a name with a slash is a local model,
gpt-* and o3 and the like go to OpenAI, claude-* to Anthropic, and gemini-* to Gemini, each with its
usual key. --provider overrides all of this.

examples:
  goldpack judge ranking.jsonl --papers papers.jsonl --model gpt-5 --out judged.jsonl
  goldpack judge release.json --model qwen --base-url http://localhost:8080/v1 --out judged.jsonl
  goldpack judge release.json --model HuggingFaceTB/SmolLM2-360M-Instruct --shuffles 3 --out judged.jsonl"""

USUAL_NAMES = {"local": r".*/", "openai": r"(chat)?gpt-|o\d|ft:", "anthropic": "claude", "gemini": "gemini"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    add = parser.add_argument
    add_sets(parser)
    add("--out", type=Path, required=True, metavar="FILE.jsonl", help="gets a line for each set")
    add("--shuffles", type=int, default=1, metavar="N", help="ask each set in N orders (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="decides the orders (default: 0)")
    add("--prompt", type=Path, metavar="FILE", help="your own wording of the prompt")
    add("--budget", type=float, metavar="DOLLARS", help=f"needs the prices (default: {DEFAULT_BUDGET:g})")
    add(
        "--token-budget",
        type=int,
        metavar="N",
        help=f"prompt and reply tokens (default: {DEFAULT_TOKEN_BUDGET:,} without prices, else no limit)",
    )
    add("--estimate", action="store_true", help="say what it would cost, and stop")
    add("--fresh", action="store_true", help="ask again, even where an earlier reply is kept")
    add("--json", action="store_true", help="print the report as JSON")
    add_ranking_options(parser)
    add_settings(parser, required=("model",))


def run(args: Namespace) -> None:
    from scoring.judge.trials import plan_trials

    endpoint = read_settings(
        EndpointSettings, args, {"provider": getattr(args, "provider", "") or _provider(args)}
    )
    _check(args, endpoint)
    budget = DEFAULT_BUDGET if args.budget is None else args.budget
    sets, template = read_sets(args), _template(args.prompt)
    trials = plan_trials(sets, args.shuffles, args.seed)
    works: list[Work] = [partial(rank, template=template, showing=trial.showing()) for trial in trials]
    expected = estimate(endpoint, works, REPLY_TOKENS)
    token_budget = resolve_token_budget(endpoint, args.token_budget)
    description = expected.describe(endpoint, budget, token_budget)
    if args.estimate:
        print(json.dumps(asdict(expected)) if args.json else description)
        return
    print(description, file=sys.stderr)
    calls_path = args.out.with_name(f"{args.out.name}.calls")
    ledger = FileLedger(calls_path, budget, replay=not args.fresh, token_budget=token_budget)
    verdicts, halt = _judge(endpoint, ledger, trials, works)
    if ledger.calls or not halt:
        args.out.write_text("".join(_lines(verdicts)), encoding="utf-8")
        print(_account(ledger, verdicts), file=sys.stderr)
    if halt:
        raise Refused(printable(f"{halt} The same command goes on from here."))
    _report(args, sets, verdicts, ledger.spent)
    if not any(verdict.ranking for verdict in verdicts) and verdicts[0].outcome == "failed":
        raise Refused(printable(f"No set was ranked. {verdicts[0].message}"))


def _provider(args: Namespace) -> str:
    if getattr(args, "base_url", ""):
        return "compatible"
    if Path(args.model).expanduser().joinpath("config.json").is_file():
        return "local"
    for provider, pattern in USUAL_NAMES.items():
        if re.match(pattern, args.model):
            return provider
    raise Refused(f"The name {args.model!r} does not say who serves it. Add --base-url or --provider.")


def _check(args: Namespace, endpoint: EndpointSettings) -> None:
    if not 1 <= args.shuffles <= MAX_SHUFFLES:
        raise Refused(f"--shuffles is from 1 to {MAX_SHUFFLES}.")
    if args.budget is not None and (
        not args.budget >= 0 or None in (endpoint.input_price, endpoint.output_price)
    ):
        raise Refused("--budget is zero or more, and needs --input-price and --output-price.")
    if args.token_budget is not None and args.token_budget < 0:
        raise Refused(f"--token-budget must be zero or more, not {args.token_budget}.")
    check_out(args.out, args.sets, args.papers, args.prompt)


def _template(path: Path | None) -> Template:
    if path is None:
        return PROMPT.builtin()
    PROMPT.check(text := InputFile.open(path).text())
    return Template(family=PROMPT.name, version=path.stem, text=text)


def _judge(
    endpoint: EndpointSettings, ledger: FileLedger, trials: Sequence[Trial], works: Sequence[Work]
) -> tuple[list[Verdict], Halt | None]:
    from scoring.chat.dispatch import converse

    by_key, found, halt = {trial.key: trial for trial in trials}, {}, None
    try:
        with progress_bar(endpoint.model, len(trials)) as show:
            for key, answer in converse(endpoint, ledger, zip(by_key, works, strict=True)):
                found[key] = by_key[key].verdict(answer.outcome, answer.message, answer.value)
                show(len(found))
    except Halt as error:
        halt = error
    return [found.get(key) or trial.verdict("failed", str(halt), None) for key, trial in by_key.items()], halt


def _lines(verdicts: Sequence[Verdict]) -> list[str]:
    """Numbers are indexes into the set's candidates, in the order of the input file."""
    lines = []
    for _, group in groupby(verdicts, key=lambda verdict: verdict.trial.entry.id):
        entry = (found := list(group))[0].trial.entry
        first, *others = (
            {"outcome": v.outcome, "ranking": v.ranking or None, "message": v.message, "shown": v.trial.order}
            for v in found
        )
        line = {"id": entry.id, **first, "gold": entry.gold_index, "other_shuffles": others}
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    return lines


def _account(ledger: FileLedger, verdicts: Sequence[Verdict]) -> str:
    text = f"{count(ledger.calls, 'call')}, {ledger.input_tokens + ledger.output_tokens:,} tokens"
    text += f", {dollars(ledger.spent)}" if ledger.spent else ""
    text += f". Requests and replies are in {ledger.path}."
    if reused := sum(verdict.outcome == "ok" for verdict in verdicts) - ledger.answers:
        text += (
            f" Used again from there: {count(reused, 'earlier reply', 'earlier replies')}. --fresh asks anew."
        )
    return text


def _report(args: Namespace, sets: Sequence[HypothesisSet], verdicts: Sequence[Verdict], cost: float) -> None:
    from scoring.judge.report import diagnostics, notices, predictions, stability_sentences
    from scoring.ranking.report import ranking_report

    report = {"notices": notices(args.model, verdicts), **diagnostics(verdicts), "ranking": None}
    if known := [each for each in sets if each.gold_index is not None]:
        scored = [verdict for verdict in verdicts if verdict.trial.entry.gold_index is not None]
        report["ranking"] = ranking_report(known, predictions(args.model, scored, cost), args.ties)
    if args.json:
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    notes = [*report["notices"], *stability_sentences(report["stability"])]
    if known:
        print_ranking(report["ranking"] | {"notices": notes}, args)
    else:
        print(*map(printable, notes), sep="\n")
