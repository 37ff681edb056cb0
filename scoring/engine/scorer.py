"""A loaded model, and scoring with it."""

import gc
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version

import torch
from transformers import PreTrainedModel, TokenizersBackend

from accounts.errors import Refused
from scoring.engine import loading, precision
from scoring.engine.encoding import EncodedSet, Encoder, Prompt, Unscorable
from scoring.engine.head import Reading
from scoring.engine.probes import Probes, build_probes
from scoring.engine.products import release_freed_memory
from scoring.engine.reader import PendingReadings, Reader, out_of_memory
from scoring.engine.self_check import SelfCheck
from scoring.logit_types import (
    TEMPLATE,
    CandidateScore,
    Dtype,
    Failure,
    LogitSettings,
    Provenance,
    Score,
    SetInput,
    SetResult,
    TokenScores,
)

LIBRARIES = ("torch", "transformers", "tokenizers")

Batch = list[tuple[SetInput, EncodedSet | Failure]]


class Engine:
    """A model in memory, checked and ready to read prompts.

    `reference` has the probes' float32 scores, and is None if `dtype` is float32.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: TokenizersBackend,
        source: loading.Source,
        dtype: Dtype,
        probes: Probes,
        reference: Mapping[Prompt, Reading] | None,
    ) -> None:
        self.source = source
        self.reader = Reader(model)
        config = self.reader.config
        self.encoder = Encoder(tokenizer, loading.get_max_tokens(config))
        self_check = SelfCheck(self.reader, probes.checked_prompts, reference)
        error = None
        if reference:
            readings = self.reader.read(list(probes.candidate_lengths), raw_only=False)
            if len(readings) < len(probes.candidate_lengths):
                raise MemoryError
            error = precision.compute_candidate_error(probes, readings, reference)
        self.provenance = Provenance(
            model=source.name,
            revision=source.revision,
            architecture=type(model).__name__,
            dtype=dtype,
            device=loading.describe_devices(model),
            template=TEMPLATE,
            bos=self.encoder.bos,
            soft_cap=self.reader.head.cap or getattr(config, "logits_soft_cap", None),
            max_tokens=self.encoder.max_tokens,
            path="packed" if self.reader.packed else "plain",
            path_reason=" ".join(self_check.notes),
            fast_paths=self_check.fast_paths,
            measured_error=error,
            tolerance=max(precision.FLOAT32_TOLERANCE, precision.TOLERANCE_FACTOR * (error or 0)),
            versions={library: version(library) for library in LIBRARIES},
        )


class Scorer:
    def __init__(self, engine: Engine, settings: LogitSettings) -> None:
        self.engine = engine
        self.settings = settings
        self.provenance = engine.provenance
        # A CPU is kept busy by one set. A GPU needs several in a pass.
        self.batches_sets = engine.reader.device.type != "cpu"

    def score(self, sets: Iterable[SetInput]) -> Iterator[SetResult]:
        """One result a set, in order, each as soon as it is ready."""
        submitted: deque[tuple[Batch, PendingReadings]] = deque()
        for batch in self._batches(self._encode_ahead(sets)):
            prompts = [
                p for _, encoded in batch if isinstance(encoded, EncodedSet) for p in encoded.all_prompts
            ]
            submitted.append((batch, self.engine.reader.submit(prompts, self.settings.raw_only)))
            # A GPU computes the batch just submitted while the previous batch's results are built and used.
            if len(submitted) > (1 if self.batches_sets else 0):
                yield from _build_results(*submitted.popleft())
        while submitted:
            yield from _build_results(*submitted.popleft())

    def _encode_ahead(self, sets: Iterable[SetInput]) -> Iterator[tuple[SetInput, EncodedSet | Failure]]:
        """Tokenise the next sets on another thread while the model reads these."""
        ahead: deque[Future[tuple[SetInput, EncodedSet | Failure]]] = deque()
        with ThreadPoolExecutor(1) as pool:
            for item in sets:
                ahead.append(pool.submit(self._encode, item))
                if len(ahead) > (32 if self.batches_sets else 0):
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _encode(self, item: SetInput) -> tuple[SetInput, EncodedSet | Failure]:
        try:
            return item, self.engine.encoder.encode(item, self.settings)
        except Unscorable as error:
            return item, error.failure

    def _batches(self, sets: Iterable[tuple[SetInput, EncodedSet | Failure]]) -> Iterator[Batch]:
        batch, tokens = [], 0
        for item, encoded in sets:
            batch.append((item, encoded))
            if isinstance(encoded, EncodedSet):
                tokens += sum(len(prompt.targets) for prompt in encoded.all_prompts)
            # The reader packs a batch into passes of its budget, of which only the last is partly empty.
            if not self.batches_sets or tokens >= 2 * self.engine.reader.budget:
                yield batch
                batch, tokens = [], 0
        if batch:
            yield batch


def _build_results(batch: Batch, pending: PendingReadings) -> Iterator[SetResult]:
    readings = pending.wait()
    for item, encoded in batch:
        yield _result(item, encoded, readings)


def _result(item: SetInput, encoded: EncodedSet | Failure, readings: dict[Prompt, Reading]) -> SetResult:
    if isinstance(encoded, Failure):
        return SetResult(id=item.id, failure=encoded)
    if failure := _failure([readings.get(prompt) for prompt in encoded.all_prompts]):
        return SetResult(id=item.id, failure=failure)
    scores = {}
    for index, text in enumerate(encoded.texts):
        nll, raw = reading = readings[encoded.prompts[index]]
        starts, ends = encoded.spans[index].T.tolist()
        scores[text] = CandidateScore(
            **dict(_means(reading)),
            per_token=TokenScores(
                starts=starts, ends=ends, nll=None if nll is None else nll.tolist(), raw=raw.tolist()
            ),
            context_free=_means(readings[encoded.context_free[index]]) if encoded.context_free else None,
        )
    candidates = [scores[text] for text in item.candidates]
    return SetResult(id=item.id, candidates=candidates, background_cut=encoded.background_cut)


def _failure(readings: list[Reading | None]) -> Failure | None:
    if any(reading is None for reading in readings):
        message = "Memory ran out on a single candidate. Use a smaller model or a device with more memory."
        return Failure(code="out_of_memory", message=message)
    values = [part for reading in readings if reading for part in reading if part is not None]
    if not torch.cat(values).isfinite().all():
        message = "The model's logits are not finite numbers. Try the dtype float32, or check its weights."
        return Failure(code="not_finite", message=message)
    return None


def _means(reading: Reading) -> Score:
    nll, raw = (None if values is None else float(values.mean(dtype=torch.float64)) for values in reading)
    assert raw is not None
    return Score(nll=nll, raw=raw, tokens=len(reading.raw))


_kept: list[Engine] = []


def load(settings: LogitSettings, *, download: bool = True) -> Scorer:
    """Keeps the model for the next call. Asking for another model first frees this one.

    Without `download` no other host is contacted, so the model must be in this machine's cache.
    """
    if not (_kept and _kept[0].source.serves(settings, _kept[0].provenance.dtype)):
        source = loading.locate(settings, download=download)
        unload()
        try:
            _kept.append(_build_engine(source))
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            raise Refused(f"Memory ran out while loading {source.name}. {loading.SMALLER}") from None
    return Scorer(_kept[0], settings)


def unload() -> None:
    if _kept:
        _kept.clear()
        _free_memory()


def _build_engine(source: loading.Source) -> Engine:
    """Load the model in the first of `source.dtypes` that is exact enough, or in the only one."""
    config = loading.load_config(source)
    loading.placement(source, config, source.dtypes[0])  # Refuses before any weights are fetched.
    tokenizer = loading.load_tokenizer(source)
    device = loading.select_device()
    probes = build_probes(tokenizer, loading.get_max_tokens(config), include_long=device.type == "cuda")
    reference = None
    if source.dtypes != ("float32",):
        reference = precision.compute_reference(loading.load_checkpoint(source, device), probes, device)
    rejections: list[str] = []
    for dtype in source.dtypes:
        if reference:
            _free_memory()
        try:
            model = loading.load_model(source, dtype)
        except loading.ModelTooLargeError as error:
            raise Refused(" ".join([*rejections, str(error)])) from None
        engine = Engine(model, tokenizer, source, dtype, probes, None if dtype == "float32" else reference)
        measured_error = engine.provenance.measured_error or 0
        if not math.isfinite(measured_error):
            rejections.append(f"In {dtype} the logits of {source.name} are not finite.")
        elif measured_error > precision.MAX_ERROR and len(source.dtypes) > 1:
            rejections.append(
                f"In {dtype} the scores of {source.name} differ from float32 by {measured_error:.2g}, "
                f"and the dtype auto allows {precision.MAX_ERROR}."
            )
        else:
            return engine
        del engine, model
    raise Refused(" ".join([*rejections, "Choose the dtype auto."]))


def _free_memory() -> None:
    gc.collect()
    release_freed_memory()
