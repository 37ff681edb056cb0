"""The output layer, applied in float32 to scored positions only and a chunk at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from scoring.engine.encoding import Ids
from scoring.engine.layout import copy_to_device
from scoring.engine.products import float32_product

# Positions and words whose logits exist at once: 4 MB, which stays in a CPU's cache, or 512 MB on a GPU.
CPU_CHUNK, GPU_CHUNK = (2048, 512), (8192, 16384)

# (hidden, weight, bias, scale, cap) to each row's log-sum-exp.
LogsumexpKernel = Callable[[Tensor, Tensor, Tensor | None, float, float | None], Tensor]


class Reading(NamedTuple):
    """One float32 value a scored token."""

    nll: Tensor | None
    raw: Tensor


class Head:
    def __init__(self, layer: nn.Linear, config: PreTrainedConfig) -> None:
        self.layer = layer
        self.cap: float | None = getattr(config, "final_logit_softcapping", None)
        # Cohere multiplies and Granite divides.
        self.scale = (getattr(config, "logit_scale", None) or 1) / (
            getattr(config, "logits_scaling", None) or 1
        )
        self.positions, self.words = CPU_CHUNK if layer.weight.is_cpu else GPU_CHUNK
        self.logsumexp_kernel: LogsumexpKernel | None = None

    def read(self, hidden: Tensor, rows: Ids, targets: Ids, raw_only: bool) -> Reading:
        """Score each of `targets` from the row of `hidden` that `rows` names for it."""
        device = self.layer.weight.device
        hidden = hidden.to(device)
        chunks = (copy_to_device(array, device).split(self.positions) for array in (rows, targets))
        logits = torch.cat(
            [self._target_logits(hidden[some], ids) for some, ids in zip(*chunks, strict=True)]
        )
        if raw_only:
            return Reading(None, -logits)
        # On the GPU, `unique` would wait for the forward pass.
        distinct, inverse = (copy_to_device(array, device) for array in np.unique(rows, return_inverse=True))
        totals = torch.cat([self._log_total(hidden[some]) for some in distinct.split(self.positions)])
        return Reading((totals[inverse] - logits).clamp(min=0), -logits)

    def project(self, hidden: Tensor, first: int) -> Tensor:
        """The layer's output for the chunk of the vocabulary that starts at word `first`."""
        words = slice(first, first + self.words)
        bias = None if self.layer.bias is None else self.layer.bias[words]
        return float32_product(hidden, self.layer.weight[words], bias)

    def chunks(self) -> range:
        return range(0, len(self.layer.weight), self.words)

    def _target_logits(self, hidden: Tensor, targets: Tensor) -> Tensor:
        logits = (hidden.float() * self.layer.weight[targets].float()).sum(1)
        return self._finish(logits if self.layer.bias is None else logits + self.layer.bias[targets])

    def _log_total(self, hidden: Tensor) -> Tensor:
        """log(sum(exp(logits))) over the vocabulary."""
        if self.logsumexp_kernel:
            return self.logsumexp_kernel(hidden, self.layer.weight, self.layer.bias, self.scale, self.cap)
        parts = []
        for first in self.chunks():
            logits = self._finish(self.project(hidden, first))
            # Equal to logsumexp, but one fused kernel instead of four passes.
            parts.append(logits[:, 0] - logits.log_softmax(1)[:, 0])
        return torch.stack(parts).logsumexp(0)

    def _finish(self, logits: Tensor) -> Tensor:
        if self.scale != 1:
            logits.mul_(self.scale)
        return logits.div_(self.cap).tanh_().mul_(self.cap) if self.cap else logits
