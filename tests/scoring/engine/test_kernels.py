"""The Triton kernels against their definitions: on CUDA where there is a device, else in the interpreter."""

import numpy as np
import pytest
import torch

from scoring.engine import kernels, self_check, unload
from scoring.engine.encoding import Prompt
from scoring.engine.layout import Layout
from scoring.engine.packing import pack, prefix_order
from scoring.logit_types import SetInput
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import gap_to_reference, provenance

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# The interpreter has no bfloat16.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3} | (
    {torch.bfloat16: 4e-2} if DEVICE.type == "cuda" else {}
)


def build_layout():
    """A prefix that crosses a tile, with branches of one token, of a few and of more than a tile."""
    prefix = np.arange(70)
    tails = [[100, 0], [101, 102, 103, 0], [101, 102, *range(200, 290)]]
    prompts = sorted((Prompt(np.array([*prefix, *tail]), 70) for tail in tails), key=prefix_order)
    return Layout(pack(prompts, budget=10_000).branches, DEVICE)


def compute_attention_by_definition(query, key, value, layout, scale, window, cap, sinks):
    group_size = query.shape[1] // key.shape[1]
    key, value = (part.double().repeat_interleave(group_size, 1) for part in (key, value))
    outputs = []
    for branch in layout.branches:
        for row in range(branch.start, branch.stop):
            visible = branch.path[: len(branch.path) - (branch.stop - row) + 1][-(window or 0) :].tolist()
            scores = torch.einsum("hw,khw->hk", query[row].double(), key[visible]) * scale
            scores = cap * (scores / cap).tanh() if cap else scores
            scores = scores if sinks is None else torch.cat([scores, sinks[:, None]], 1)
            outputs.append(torch.einsum("hk,khw->hw", scores.softmax(1)[:, : len(visible)], value[visible]))
    return torch.stack(outputs)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize(
    ("head_count", "key_head_count", "width", "value_width", "window", "cap", "has_sinks"),
    [
        (4, 2, 64, 64, None, None, False),
        (3, 1, 24, 8, 1, None, False),
        (2, 2, 128, 128, 40, None, True),
        (2, 1, 256, 256, 100, 1.5, False),
        (2, 1, 512, 512, None, None, False),
    ],
)
def test_compute_attention_equals_definition(
    head_count, key_head_count, width, value_width, window, cap, has_sinks, dtype
):
    torch.manual_seed(0)
    layout = build_layout()
    row_count = layout.branches[-1].stop
    query = torch.randn(head_count, row_count, width).to(DEVICE, dtype).transpose(0, 1)
    key = torch.randn(row_count, key_head_count, width).to(DEVICE, dtype)
    value = torch.randn(row_count, key_head_count, value_width).to(DEVICE, dtype)
    sinks = (3 * torch.randn(head_count)).to(DEVICE, dtype) if has_sinks else None
    arguments = (query, key, value, layout, width**-0.5, window, cap, sinks)
    difference = kernels.compute_attention(*arguments) - compute_attention_by_definition(*arguments)
    assert difference.abs().max() < TOLERANCES[dtype]


@pytest.mark.parametrize(
    ("row_count", "vocabulary_size", "width", "has_bias", "scale", "cap"),
    [(1, 256, 64, False, 1, None), (2200, 300, 24, True, 0.5, None), (130, 1000, 200, False, 1, 2.0)],
)
def test_compute_logsumexp_equals_definition(row_count, vocabulary_size, width, has_bias, scale, cap):
    torch.manual_seed(0)
    hidden = torch.randn(row_count, width).to(DEVICE, torch.float16)
    weight = torch.randn(vocabulary_size, width).to(hidden)
    bias = torch.randn(vocabulary_size).to(hidden) if has_bias else None
    logits = (hidden.double() @ weight.double().T + (bias if has_bias else 0)) * scale
    expected = (cap * (logits / cap).tanh() if cap else logits).logsumexp(1)
    assert (kernels.compute_logsumexp(hidden, weight, bias, scale, cap) - expected).abs().max() < 1e-4


@pytest.fixture
def small_model(tmp_path, monkeypatch):
    """A model for which the kernels are tried on any device."""
    monkeypatch.setattr(self_check, "supports_kernels", lambda device: True)
    shape = {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 16}
    yield save_model(tmp_path, tiny_config("gemma2", attn_logit_softcapping=1.5, **shape))
    unload()


SHORT_SET = SetInput(
    id="short", background="A gel.", question="Why?", candidates=["It stores ions.", "Water."]
)


def test_self_check_enables_kernels_that_match(small_model):
    actual = provenance(small_model, dtype="float16")
    assert actual.fast_paths == ["fused attention", "fused output layer"], actual.path_reason
    assert gap_to_reference(small_model, SHORT_SET, dtype="float16") < actual.tolerance


@pytest.mark.parametrize("failure", ["wrong result", "no compiler"])
def test_self_check_disables_kernel_that_fails(failure, small_model, monkeypatch):
    def compute_attention(query, *arguments):
        if failure == "no compiler":
            raise RuntimeError("Failed to find C compiler.")
        return torch.ones(query.shape).to(query)

    monkeypatch.setattr(kernels, "compute_attention", compute_attention)
    actual = provenance(small_model)
    assert (actual.path, actual.fast_paths) == ("packed", [])
    assert ("C compiler" if failure == "no compiler" else "moved its scores") in actual.path_reason
    assert gap_to_reference(small_model, SHORT_SET) < 1e-4
