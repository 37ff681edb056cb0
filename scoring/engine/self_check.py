"""Enables each fast path only if it reproduces the model's own forward pass on the probes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from accounts.errors import Refused
from scoring.engine import attention
from scoring.engine.attention import Unsupported
from scoring.engine.compilation import CompiledLayers
from scoring.engine.encoding import Prompt
from scoring.engine.head import Reading
from scoring.engine.precision import FLOAT32_TOLERANCE, subtract_readings
from scoring.engine.reader import Reader, out_of_memory

PACKABLE_LAYERS = {"full_attention", "sliding_attention"}
# A smaller model scores thousands of sets in the time that compiling takes.
MIN_COMPILED_PARAMETERS = 10**8


class SelfCheck:
    """Configures `reader`. `reference` has the prompts' float32 scores if the model is in half precision."""

    def __init__(
        self, reader: Reader, prompts: list[Prompt], reference: Mapping[Prompt, Reading] | None
    ) -> None:
        self.reader = reader
        self.fast_paths: list[str] = []
        self.notes: list[str] = []
        with torch.inference_mode():
            reader.use_own_attention()
            self._check_causal(prompts[0])
            self._expected = {prompt: reader.read_plain(prompt, raw_only=False) for prompt in prompts}
            # Two paths round differently, so they may differ by a multiple of the plain path's own error.
            errors = [_compute_gap(self._expected[p], reference[p]) for p in prompts] if reference else []
            self._max_gap = 3 * max([FLOAT32_TOLERANCE, *errors])
            self._enable_packing()
            if reader.packed and supports_kernels(reader.device):
                self._enable_kernels()

    def _enable_packing(self) -> None:
        reader = self.reader
        try:
            self._check_architecture()
            if getattr(reader.config, "use_bidirectional_attention", None) == "vision":
                reader.config.use_bidirectional_attention = None  # Gemma 4's mask for images
            reader.model.set_attn_implementation(attention.NAME)
            reader.packed = True
            self._check_scores("packing")
        except Exception as error:  # An unknown architecture can fail under packing in any way.
            if out_of_memory(error):
                raise
            reader.packed = False
            reader.use_own_attention()
            cause = error if isinstance(error, Unsupported) else f"packing raised {type(error).__name__}"
            self.notes.append(f"The model takes one forward pass a candidate, because {cause}.")
        else:
            self.notes.append("The packed path matched the model's own forward pass in a self-check.")

    def _enable_kernels(self) -> None:
        reader = self.reader
        with self._try_fast_path("fused attention", reader, "attention_kernel"):
            from scoring.engine.kernels import compute_attention

            reader.attention_kernel = compute_attention
        if reader.head.layer.weight.itemsize == 2:
            with self._try_fast_path("fused output layer", reader.head, "logsumexp_kernel"):
                from scoring.engine.kernels import compute_logsumexp

                reader.head.logsumexp_kernel = compute_logsumexp
        if reader.model.num_parameters() >= MIN_COMPILED_PARAMETERS:
            with self._try_fast_path("compiled layers", reader, "compiled_layers"):
                reader.compiled_layers = CompiledLayers(reader.model.get_decoder())

    @contextmanager
    def _try_fast_path(self, name: str, owner: object, attribute: str) -> Iterator[None]:
        """Check the path that the block sets on `owner.attribute`, and restore the attribute if it fails."""
        previous = getattr(owner, attribute)
        try:
            yield
            self._check_scores("it")
        except Exception as error:  # Triton or a C compiler may be missing, or the GPU unsupported.
            setattr(owner, attribute, previous)
            first_line = str(error).strip().partition("\n")[0][:200].rstrip(".")
            cause = error if isinstance(error, Unsupported) else f"{type(error).__name__}: {first_line}"
            self.notes.append(f"The fast path “{name}” is off ({cause}).")
        else:
            self.fast_paths.append(name)

    def _check_scores(self, path_name: str) -> None:
        readings = self.reader.read(list(self._expected), raw_only=False)
        for prompt, expected in self._expected.items():
            if prompt not in readings:
                raise MemoryError
            gap = _compute_gap(readings[prompt], expected)
            if not gap < self._max_gap:
                raise Unsupported(f"{path_name} moved its scores by {gap:.2g} a token in a self-check")

    def _check_causal(self, probe: Prompt) -> None:
        altered = np.concatenate([probe.ids[:1], np.full_like(probe.ids[1:], probe.ids[-1])])
        first, second = (self.reader.compute_hidden(ids)[0] for ids in (probe.ids, altered))
        tolerance = max(FLOAT32_TOLERANCE, 16 * torch.finfo(first.dtype).eps)
        if (first.float() - second.float()).norm() > tolerance * first.float().norm():
            name = type(self.reader.model).__name__
            raise Refused(f"{name} sees the tokens that it should predict. Choose a causal language model.")

    def _check_architecture(self) -> None:
        reader = self.reader
        kinds = set(getattr(reader.config, "layer_types", None) or ()) - PACKABLE_LAYERS
        if kinds or any(isinstance(module, nn.Conv1d) for module in reader.model.get_decoder().modules()):
            raise Unsupported(f"it has {' and '.join(sorted(kinds)) or 'convolutional'} layers")
        if not reader.model._can_set_attn_implementation() or getattr(reader.config, "alibi", False):
            raise Unsupported("it computes attention in a way of its own, such as ALiBi")
        ids = next(iter(self._expected)).ids
        hidden = reader.compute_hidden(ids)
        actual = reader.head.read(hidden, np.arange(len(ids)), ids, raw_only=False)
        # Both sides work in float32 on the same rows, so this check is strict in every dtype.
        if not _compute_gap(actual, reader.apply_own_head(hidden, ids, raw_only=False)) < 1e-3:
            raise Unsupported("it transforms its logits in a way of its own")


def supports_kernels(device: torch.device) -> bool:
    return device.type == "cuda"


def _compute_gap(actual: Reading, expected: Reading) -> float:
    """Return the mean absolute difference a token, in the criterion where it is larger."""
    return float(subtract_readings(actual, expected).abs().mean(1).max())
