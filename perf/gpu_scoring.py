"""Time the GPU path beside lm-evaluation-harness, with no download, on random weights of published shapes.

python -m perf.gpu_scoring [SHAPE ...] [--sets 1323] [--dtype float16]

Both sides use the same model object and tokenizer. Loading and compiling are timed apart; tokenising is
included. The exit status is 1 if a fast path is off or a set fails. Needs `pip install lm-eval`.
"""

import argparse
import gc
import sys
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from lm_eval.models.huggingface import HFLM
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedModel, TokenizersBackend

from perf.gpu_shapes import SHAPES, build_config
from perf.scoring_speed import harness_totals, needed_operations, timed
from scoring.engine.encoding import Encoder
from scoring.engine.loading import Source, select_device
from scoring.engine.precision import compute_candidate_error, compute_reference
from scoring.engine.probes import PROBE_SET, Probes, build_probes
from scoring.engine.scorer import Engine, Scorer
from scoring.logit_types import Dtype, LogitSettings, SetInput

CONTEXT_LENGTH = 348  # tokens
CANDIDATE_LENGTHS = {"even": (100, 400), "ragged": (60, 2000)}
HARNESS_BATCH_SIZES = (4, 8, 16, 32, 64)
HARNESS_SET_COUNT = {"even": 12, "ragged": 6}


def build_model(shape: str, dtype: Dtype, **changes: object) -> tuple[PreTrainedModel, TokenizersBackend]:
    config = build_config(shape, **changes)
    torch.manual_seed(0)
    with select_device():
        model = AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype)).eval()
    probe_words = " ".join([PROBE_SET.background, PROBE_SET.question, *PROBE_SET.candidates]).split()
    words = list(dict.fromkeys(["w0", *probe_words, *(f"w{index}" for index in range(config.vocab_size))]))
    vocabulary = {word: index for index, word in enumerate(words[: config.vocab_size])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return model, TokenizersBackend(tokenizer_object=tokenizer, eos_token="w0")


def build_sets(set_count: int, vocabulary_size: int, workload: str) -> list[SetInput]:
    """Sets of 16 candidates. Even lengths are uniform, and ragged lengths log-uniform."""
    generator = np.random.default_rng(0)
    bounds = CANDIDATE_LENGTHS[workload]

    def draw_lengths() -> np.ndarray:
        if workload == "even":
            return generator.uniform(*bounds, size=16)
        return np.exp(generator.uniform(*np.log(bounds), size=16))

    def draw_text(length: float) -> str:
        indexes = generator.integers(1, vocabulary_size // 2, size=round(length))
        return " ".join(f"w{index}" for index in indexes.tolist())

    return [
        SetInput(
            id=str(index),
            background=draw_text(0.9 * CONTEXT_LENGTH),
            question=draw_text(0.1 * CONTEXT_LENGTH),
            candidates=[draw_text(length) for length in draw_lengths()],
        )
        for index in range(set_count)
    ]


def measure_product_rate(model: PreTrainedModel) -> float:
    """Return the operations a second of matrix products on random data, at the size of the model's MLP."""
    create_matrix = partial(torch.randn, device=model.device, dtype=model.dtype)
    weight = create_matrix(model.config.intermediate_size, model.config.hidden_size)
    hidden = create_matrix(16_384 if weight.is_cuda else 64, model.config.hidden_size)

    def multiply() -> float:
        for _ in range(20):
            result = hidden @ weight.T
        return float(result[0, 0])  # Waits for the GPU.

    return 20 * 2 * len(hidden) * weight.numel() / min(timed(multiply)[0] for _ in range(3))


def time_harness(harness: HFLM, sets: list[SetInput]) -> tuple[float, int]:
    """Return the seconds at the best batch size, and that size. It sorts all the sets' prompts by length."""
    harness_totals(harness, HARNESS_BATCH_SIZES[0], sets[0])  # warm-up
    trials = []
    for batch_size in HARNESS_BATCH_SIZES:
        with suppress(torch.OutOfMemoryError):
            trials.append((timed(partial(harness_totals, harness, batch_size, *sets))[0], batch_size))
    return min(trials)


def run_benchmark(shape: str, set_count: int, dtype: Dtype) -> bool:
    model, tokenizer = build_model(shape, dtype)
    rate = measure_product_rate(model)
    settings = LogitSettings(model=shape, dtype=dtype)
    workloads = {
        "even": build_sets(set_count, len(tokenizer), "even"),
        "ragged": build_sets(max(set_count // 4, 1), len(tokenizer), "ragged"),
    }
    samples = {name: sets[: HARNESS_SET_COUNT[name]] for name, sets in workloads.items()}
    harness = HFLM(model, tokenizer=tokenizer, prefix_token_id=0)
    harness_times = {name: time_harness(harness, sets) for name, sets in samples.items()}

    model.set_attn_implementation("eager")
    prompts = Encoder(tokenizer, None).encode(workloads["even"][0], settings).prompts
    held_out = Probes({prompt: len(prompt.targets) for prompt in prompts}, [])
    expected = compute_reference(model, held_out, model.device)

    def load_engine() -> Engine:
        probes = build_probes(tokenizer, None, include_long=model.device.type == "cuda")
        reference = None if dtype == "float32" else compute_reference(model, probes, model.device)
        return Engine(model, tokenizer, Source(shape, "", "random", (dtype,)), dtype, probes, reference)

    load_seconds, engine = timed(load_engine)
    scorer = Scorer(engine, settings)
    provenance = scorer.provenance
    error = compute_candidate_error(held_out, engine.reader.read(prompts, raw_only=False), expected)
    print(
        f"{shape}: {model.num_parameters() / 1e9:.1f}B parameters, {provenance.device}, {dtype}, "
        f"products at {rate / 1e12:.3g} TFLOP/s\n"
        f"  {provenance.path_reason} Fast paths: {', '.join(provenance.fast_paths) or 'none'}\n"
        f"  Checked and compiled in {load_seconds:.0f} s. Error against float32: "
        f"{provenance.measured_error or 0:.2g} on the probes, {error:.2g} on the first set"
    )
    failure_count = 0
    for name, sets in workloads.items():
        list(scorer.score(samples[name]))  # warm-up
        seconds, results = timed(partial(list, scorer.score(sets)))
        failure_count += sum(result.failure is not None for result in results)
        # The harness is timed on a sample, and scaled by the tokens that it would read.
        harness_seconds, batch_size = harness_times[name]
        harness_seconds *= count_tokens(sets) / count_tokens(samples[name])
        floor = sum(needed_operations(model, scorer, item) for item in sets) / rate
        print(
            f"  {name}, {len(sets):,} sets: {seconds:.1f} s; harness {harness_seconds:.1f} s at batch size "
            f"{batch_size} ({harness_seconds / seconds:.2f}x); floor {floor:.1f} s ({seconds / floor:.2f}x)",
            flush=True,
        )
    return not failure_count and provenance.path == "packed" and " is off " not in provenance.path_reason


def count_tokens(sets: list[SetInput]) -> int:
    return sum(CONTEXT_LENGTH + text.count(" ") + 1 for item in sets for text in item.candidates)


def main() -> int:
    published_shapes = [shape for shape in SHAPES if shape != "tiny"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", choices=SHAPES, help="default: all but tiny, which a CPU can run"
    )
    parser.add_argument("--sets", type=int, default=128, help="even sets; a quarter as many are ragged")
    parser.add_argument("--dtype", default="float16", choices=["float16", "bfloat16", "float32"])
    args = parser.parse_args()
    if args.shapes != ["tiny"] and not torch.cuda.is_available():
        parser.error("No CUDA device was found. The shape tiny runs the same code on the CPU.")
    outcomes = []
    for shape in args.shapes or published_shapes:
        outcomes.append(run_benchmark(shape, args.sets, args.dtype))
        gc.collect()
        torch.cuda.empty_cache()
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
