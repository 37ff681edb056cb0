"""The two ways to read prompts with a model: packed into one sequence, or one forward pass each."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from accounts.errors import Refused
from scoring.engine import attention
from scoring.engine.attention import Unsupported
from scoring.engine.compilation import CompiledLayers
from scoring.engine.encoding import Ids, Prompt
from scoring.engine.head import Head, Reading
from scoring.engine.layout import Layout, copy_to_device
from scoring.engine.packing import Packing, pack, prefix_order
from scoring.engine.products import keep_freed_memory, on_onednn, use_onednn

CPU_BUDGET, GPU_BUDGET = 8192, 32768  # tokens in one forward pass
PLAIN_LOGITS = 2**25  # logits that exist at once on the plain path


class Reached(Exception):
    """Ends a forward pass at the output layer."""

    def __init__(self, hidden: Tensor) -> None:
        self.hidden = hidden


@dataclass(frozen=True)
class PendingReadings:
    """Readings in main memory, which a GPU has written once it reaches `event`."""

    readings: dict[Prompt, Reading]
    event: torch.Event | None

    def wait(self) -> dict[Prompt, Reading]:
        if self.event is not None:
            self.event.synchronize()
        return self.readings


class Reader:
    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.config = model.config.get_text_config()
        layer = model.get_output_embeddings()
        if not isinstance(layer, nn.Linear):
            raise Refused(
                f"{type(model).__name__} has no output layer to read. Choose a causal language model."
            )
        self.head = Head(layer, self.config)
        self.device = model.get_input_embeddings().get_parameter("weight").device
        self.budget = CPU_BUDGET if self.device.type == "cpu" else GPU_BUDGET
        self.packed = False
        self.attention_kernel: attention.Kernel = attention.compute_attention
        self.compiled_layers: CompiledLayers | None = None
        self._rope_switch = _rope_switch(getattr(self.config, "rope_parameters", None) or {})
        if on_onednn(layer.weight):
            use_onednn(model)
        if self.device.type == "cpu":
            keep_freed_memory()

    def use_own_attention(self) -> None:
        self.model.set_attn_implementation("sdpa" if self.model._supports_sdpa else "eager")

    def read(self, prompts: Sequence[Prompt], raw_only: bool) -> dict[Prompt, Reading]:
        return self.submit(prompts, raw_only).wait()

    @torch.inference_mode()
    def submit(self, prompts: Sequence[Prompt], raw_only: bool) -> PendingReadings:
        """Queue the passes without waiting for a GPU.

        Halves the pass whenever memory runs out. A prompt that does not fit even alone is left out.
        """
        readings: dict[Prompt, Reading] = {}
        pending = sorted(prompts, key=lambda prompt: (self._past_switch(prompt), prefix_order(prompt)))
        while pending:
            packing = self._pack(pending)
            try:
                if self.packed:
                    readings |= self._read_packed(packing, raw_only)
                else:
                    readings[pending[0]] = self.read_plain(pending[0], raw_only)
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                if len(packing.predicting) > 1:
                    self.budget = packing.cost // 2
                    continue
            del pending[: len(packing.predicting)]
        device = self.head.layer.weight.device
        event = torch.cuda.current_stream(device).record_event() if device.type == "cuda" else None
        return PendingReadings(readings, event)

    def _past_switch(self, prompt: Prompt) -> bool:
        return self._rope_switch is not None and len(prompt.ids) > self._rope_switch

    def _pack(self, pending: list[Prompt]) -> Packing:
        # LongRoPE picks its frequencies by the longest prompt in a pass, last token included.
        past = self._past_switch(pending[0])
        alike = takewhile(lambda prompt: self._past_switch(prompt) == past, pending)
        return pack(alike if self.packed else pending[:1], self.budget, feed_last=past)

    def _read_packed(self, packing: Packing, raw_only: bool) -> dict[Prompt, Reading]:
        layout = Layout(packing.branches, self.device)
        positions = self._row(np.concatenate(packing.positions))
        with (
            attention.use_layout(layout, self.attention_kernel),
            self.compiled_layers.activate() if self.compiled_layers else nullcontext(),
        ):
            # With a padding mask given, transformers does not take a jump in positions for a new document.
            hidden = self.compute_hidden(
                np.concatenate(packing.ids), position_ids=positions, attention_mask=torch.ones_like(positions)
            )
        if layout.call_count < self.config.num_hidden_layers:
            raise Unsupported("not all its layers use the standard attention")
        rows = np.concatenate(list(packing.predicting.values()))
        targets = np.concatenate([prompt.targets for prompt in packing.predicting])
        reading = self.head.read(hidden, rows, targets, raw_only)
        nll = None if reading.nll is None else reading.nll.to("cpu", non_blocking=True)
        raw = reading.raw.to("cpu", non_blocking=True)
        sizes = [len(prompt.targets) for prompt in packing.predicting]
        nlls = [None] * len(sizes) if nll is None else nll.split(sizes)
        parts = zip(packing.predicting, nlls, raw.split(sizes), strict=True)
        return {prompt: Reading(nll_part, raw_part) for prompt, nll_part, raw_part in parts}

    def read_plain(self, prompt: Prompt, raw_only: bool) -> Reading:
        hidden = self.compute_hidden(prompt.ids)[prompt.start - 1 : -1]
        return self.apply_own_head(hidden, prompt.targets, raw_only)

    def apply_own_head(self, hidden: Tensor, targets: Ids, raw_only: bool) -> Reading:
        size = max(PLAIN_LOGITS // len(self.head.layer.weight), 1)
        nll, raw = [], []
        for rows, words in zip(hidden.split(size), torch.from_numpy(targets).split(size), strict=True):
            logits = self._own_logits(rows)
            raw.append(-logits.gather(1, words[:, None].to(logits.device))[:, 0])
            nll.append(logits.logsumexp(1) + raw[-1])
        return Reading(None if raw_only else torch.cat(nll).cpu(), torch.cat(raw).cpu())

    def _own_logits(self, hidden: Tensor) -> Tensor:
        """Slip these rows' logits into a one-token pass, so that the model caps or scales them itself."""
        hidden = hidden.to(self.head.layer.weight.device)
        if type(self.head.layer) is nn.Linear:
            projected = torch.cat([self.head.project(hidden, first) for first in self.head.chunks()], dim=1)
        else:  # A subclass may do more than project.
            projected = self.head.layer(hidden[None])[0].float()
        with self.head.layer.register_forward_hook(lambda *_: projected[None]):
            logits: Tensor = self.model(input_ids=self._row(np.array([0])), use_cache=False).logits
        return logits[0]

    def compute_hidden(self, ids: Ids, **inputs: Tensor) -> Tensor:
        """What the model gives its output layer: [rows, width]."""

        def stop(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
            raise Reached(arguments[0][0])

        with self.head.layer.register_forward_pre_hook(stop):
            try:
                self.model(input_ids=self._row(ids), **inputs, use_cache=False)
            except Reached as reached:
                return reached.hidden
        raise Refused(f"{type(self.model).__name__} bypasses its output layer. Choose another model.")

    def _row(self, values: np.ndarray) -> Tensor:
        return copy_to_device(values, self.device)[None]


def out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "DefaultCPUAllocator" in str(error)


def _rope_switch(rope: dict[str, object]) -> int | None:
    """The length past which a model changes its position frequencies, if it does."""
    if rope.get("rope_type") == "longrope":
        return int(str(rope["original_max_position_embeddings"]))
    switches = (_rope_switch(layer) for layer in rope.values() if isinstance(layer, dict))
    return next(filter(None, switches), None)
