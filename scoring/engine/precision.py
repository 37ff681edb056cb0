"""A half-precision model's error, measured against its own forward pass in float32."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from scoring.engine.compilation import get_decoder_layers
from scoring.engine.encoding import Prompt
from scoring.engine.head import Reading
from scoring.engine.probes import Probes

MAX_ERROR = 0.03  # on a candidate, in NLL and in raw energy, for the dtype `auto`
FLOAT32_TOLERANCE = 1e-4
# Two candidates can err in opposite directions, and each by twice as much as the worst probe.
TOLERANCE_FACTOR = 4
REFERENCE_BATCH_TOKENS = 1200


@torch.inference_mode()
def compute_reference(model: PreTrainedModel, probes: Probes, device: torch.device) -> dict[Prompt, Reading]:
    """Score the probes in float32 on `device`, wherever and in whichever dtype `model` is stored."""
    candidates = list(probes.candidate_lengths)
    batch_size = max(REFERENCE_BATCH_TOKENS // max(len(prompt.ids) for prompt in candidates), 1)
    batches = [
        *(candidates[start : start + batch_size] for start in range(0, len(candidates), batch_size)),
        *([prompt] for prompt in probes.checked_prompts if prompt not in probes.candidate_lengths),
    ]
    readings = {}
    with stream_in_float32(model, device):
        for batch in batches:
            # A causal model needs no mask for padding on the right.
            rows = [torch.from_numpy(prompt.ids) for prompt in batch]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
            for prompt, row, logits in zip(batch, ids, model(ids, use_cache=False).logits, strict=True):
                span = logits[prompt.start - 1 : len(prompt.ids) - 1]
                raw = -span.gather(1, row[prompt.start : len(prompt.ids), None])[:, 0]
                readings[prompt] = Reading((span.logsumexp(1) + raw).cpu(), raw.cpu())
    return readings


def compute_candidate_error(
    probes: Probes, readings: Mapping[Prompt, Reading], reference: Mapping[Prompt, Reading]
) -> float:
    """Return the largest error of a candidate's mean in either criterion. It is NaN after an overflow."""
    errors = [
        subtract_readings(readings[prompt], reference[prompt])[:, -length:].mean(1)
        for prompt, length in probes.candidate_lengths.items()
    ]
    return float(torch.cat(errors).abs().max())


def subtract_readings(actual: Reading, expected: Reading) -> Tensor:
    """Return [2, tokens]: the differences in NLL and in raw energy."""
    assert actual.nll is not None and expected.nll is not None
    return torch.stack([actual.nll.cpu() - expected.nll, actual.raw.cpu() - expected.raw])


@contextmanager
def stream_in_float32(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Make `model` compute in float32 on `device`, with only one decoder layer converted at a time."""
    layers = get_decoder_layers(model)
    layer_tensors = {tensor for layer in layers for tensor in _get_tensors(layer)}
    with ExitStack() as stack, ExitStack() as layer_stack:

        def convert_layer(layer: nn.Module, arguments: object) -> None:
            layer_stack.close()
            layer_stack.enter_context(_convert_to_float32(_get_tensors(layer), device))

        stack.enter_context(_convert_to_float32(_get_tensors(model) - layer_tensors, device))
        for layer in layers:
            stack.enter_context(layer.register_forward_pre_hook(convert_layer))
        yield


def _get_tensors(module: nn.Module) -> set[Tensor]:
    return {*module.parameters(), *module.buffers()}


@contextmanager
def _convert_to_float32(tensors: Iterable[Tensor], device: torch.device) -> Iterator[None]:
    originals = {tensor: tensor.data for tensor in tensors}
    try:
        for tensor, data in originals.items():
            is_half = data.dtype in (torch.float16, torch.bfloat16)
            tensor.data = data.to(device).float() if is_half else data.to(device)
        yield
    finally:
        for tensor, data in originals.items():
            tensor.data = data
