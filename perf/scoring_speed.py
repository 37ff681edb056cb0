"""Time the engine beside lm-evaluation-harness's Hugging Face backend, on the CPU in float32.

python perf/scoring_speed.py ranking-16-short.jsonl --papers papers.jsonl

Both sides take turns on each set, in one process and on the same threads. Loading is not timed; tokenising
is. The engine computes NLL and raw energy, and the harness only NLL. Needs `pip install lm-eval`.
"""

import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import PreTrainedModel

from perf.scoring_exact import read_sets, sets_parser
from scoring.engine import Scorer, load, products, unload
from scoring.engine.packing import pack, prefix_order
from scoring.logit_types import TEMPLATE, LogitSettings, SetInput, SetResult

BATCH_SIZES = (1, 2, 4, 8, 16)


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def harness_totals(harness: HFLM, batch_size: int, *sets: SetInput) -> list[float]:
    harness.batch_size_per_gpu = batch_size
    requests = []
    for item in sets:
        context = TEMPLATE.format(background=item.background, question=item.question, candidate="")
        requests += [Instance("loglikelihood", {}, (context, text), 0) for text in item.candidates]
    return [-total for total, _ in harness.loglikelihood(requests, disable_tqdm=True)]


def engine_result(scorer: Scorer, item: SetInput) -> SetResult:
    return next(scorer.score([item]))


def without_onednn[T](work: Callable[[], T]) -> T:
    with mock.patch.object(products, "ONEDNN", False):
        return work()


def needed_operations(model: PreTrainedModel, scorer: Scorer, item: SetInput) -> float:
    """Each distinct prefix once. In the last layer, an unscored row needs only its key and value."""
    config = model.config
    prompts = scorer.engine.encoder.encode(item, scorer.settings).prompts
    packing = pack(sorted(prompts, key=prefix_order), budget=2**62)
    seen = torch.cat([torch.from_numpy(part) for part in packing.positions]) + 1
    predicting = list({row for rows in packing.predicting.values() for row in rows.tolist()})
    # Of a mixture's experts, whose weights have three dimensions, a row uses only a few.
    expert_fraction = getattr(config, "num_experts_per_tok", 1) / getattr(config, "num_local_experts", 1)
    layers = model.get_decoder().layers
    total = 2 * config.hidden_size * config.vocab_size * len(predicting)
    for layer in layers:
        attention = layer.self_attn
        weight_count = sum(p.numel() * {2: 1, 3: expert_fraction}.get(p.ndim, 0) for p in layer.parameters())
        key_counts = seen.clamp(max=getattr(attention, "sliding_window", None) or int(seen.max()))
        per_row = 2 * weight_count + 4 * attention.q_proj.out_features * key_counts.double()
        if layer is layers[-1]:
            key_and_value = sum(part.weight.numel() for part in (attention.k_proj, attention.v_proj) if part)
            total += per_row[predicting].sum() + 2 * key_and_value * (len(seen) - len(predicting))
        else:
            total += per_row.sum()
    return float(total)


def product_rates(model: PreTrainedModel) -> dict[str, float]:
    """The best operations a second that each library reaches, on warm matrices of the model's shape."""
    weight = torch.randn(model.config.intermediate_size, model.config.hidden_size)
    rates: dict[str, float] = {}
    for rows in (torch.randn(count, weight.shape[1]) for count in (256, 512, 1024, 2048)):
        libraries = {"torch's default": partial(torch.mm, rows, weight.T)}
        if products.ONEDNN:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(rows))
            libraries["oneDNN"] = partial(products.product, rows, packed)
        for name, work in libraries.items():
            seconds = min(timed(work)[0] for _ in range(30))
            rates[name] = max(rates.get(name, 0), 2 * len(rows) * weight.numel() / seconds)
    return rates


def main() -> None:
    parser = sets_parser(__doc__)
    parser.add_argument("--first", type=int, default=10, help="the first set to time, counted from 0")
    parser.add_argument("--count", type=int, default=5)
    args = parser.parse_args()
    trial, *sets = read_sets(args.sets, args.papers)[args.first - 1 : args.first + args.count]
    settings = LogitSettings(model=args.model, dtype="float32")
    on_default = without_onednn(partial(load, settings))
    unload()
    scorer = load(settings)
    assert (scorer.provenance.device, scorer.provenance.path) == ("cpu", "packed"), scorer.provenance
    harness = HFLM(args.model, dtype="float32", device="cpu")

    engine_result(scorer, trial)
    harness_totals(harness, 1, trial.model_copy(update={"candidates": trial.candidates[:2]}))
    trials = {size: timed(partial(harness_totals, harness, size, trial))[0] for size in BATCH_SIZES}
    best = min(trials, key=trials.__getitem__)
    print("Harness by batch size:", ", ".join(f"{size}: {seconds:.1f} s" for size, seconds in trials.items()))

    times, gap = [], 0.0
    for item in sets:
        theirs, totals = timed(partial(harness_totals, harness, best, item))
        ours, result = timed(partial(engine_result, scorer, item))
        slower, _ = timed(partial(without_onednn, partial(engine_result, on_default, item)))
        times.append((theirs, ours, slower))
        gap = max(gap, *(abs(t / c.tokens - c.nll) for t, c in zip(totals, result.candidates, strict=True)))
        print(f"  {item.id}: {theirs:.2f} s against {ours:.2f} s, {theirs / ours:.1f}x", flush=True)

    rates = product_rates(harness.model)
    floor = sum(needed_operations(harness.model, scorer, item) for item in sets) / max(rates.values())
    theirs, ours, slower = map(sum, zip(*times, strict=True))
    print("Matrix products:", ", ".join(f"{name} {rate / 1e9:.0f} GFLOP/s" for name, rate in rates.items()))
    print(f"{len(sets)} sets on {torch.get_num_threads()} threads; largest difference in NLL {gap:.1e}")
    for name, seconds in {
        f"lm-evaluation-harness, batch size {best}": theirs,
        "Goldpack": ours,
        "Goldpack on torch's default products": slower,
        "Arithmetic floor": floor,
    }.items():
        print(f"{name:40}{seconds / len(sets):7.2f} s a set{theirs / seconds:7.1f}x")


if __name__ == "__main__":
    main()
