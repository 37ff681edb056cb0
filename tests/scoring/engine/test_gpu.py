"""The GPU's code path: on the CPU as far as it can go there, and on CUDA where there is a device."""

from itertools import pairwise

import pytest
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module

from perf import gpu_scoring
from perf.scoring_exact import Reference, largest_gaps
from scoring.engine import attention, load, loading, products, self_check, unload
from scoring.engine.layout import Layout
from scoring.engine.packing import Branch
from scoring.logit_types import LogitSettings
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import SET, gap_to_reference, provenance, score_one

FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": 12},
    "gemma2": {"head_dim": 8, "sliding_window": 12, "attn_logit_softcapping": 1.5},
    "gpt_oss": {"head_dim": 8, "sliding_window": 12, "num_local_experts": 2, "num_experts_per_tok": 2},
}
LONGER = SET.model_copy(update={"candidates": SET.candidates[:3]})
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def flash_attention_by_definition(query, key, value, query_bounds, key_bounds, most_q, most_k, **options):
    assert query_bounds.dtype == key_bounds.dtype == torch.int32
    assert (most_q, most_k) == (query_bounds.diff().max(), key_bounds.diff().max())
    (left, right), outputs = options.pop("window_size"), []
    for (a, b), (c, d) in zip(pairwise(query_bounds.tolist()), pairwise(key_bounds.tolist()), strict=True):
        behind = torch.arange(a - b, 0)[:, None] - torch.arange(c - d, 0)
        mask = ((behind >= -right) & ((behind <= left) | (left < 0))).to(query.device)
        parts = (part.transpose(0, 1) for part in (query[a:b], key[c:d], value[c:d]))
        outputs.append(
            torch.nn.functional.scaled_dot_product_attention(*parts, mask, **options).transpose(0, 1)
        )
    return torch.cat(outputs)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fused_call_means_the_same_as_the_plain_pass(family, tmp_path, monkeypatch):
    monkeypatch.setattr(attention, "can_fuse", lambda *tensors: True)
    monkeypatch.setattr(attention, "varlen_attn", flash_attention_by_definition)
    model = save_model(tmp_path, tiny_config(family, **FAMILIES[family]))
    assert provenance(model).path == "packed"
    assert gap_to_reference(model) < 1e-4


def test_torch_accepts_the_fused_calls_arguments():
    query, key = torch.empty(4, 9, 8, device="meta"), torch.empty(2, 9, 8, device="meta")
    branches = [Branch(0, 9, torch.arange(9).numpy())]
    output = attention._fused(query, key, key, Layout(branches, query.device), scale=1.0, window=4)
    assert output.shape == (9, 4, 8)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_stays_within_its_tolerance(family, dtype, tmp_path):
    model = save_model(tmp_path, tiny_config(family, **FAMILIES[family]))
    found = provenance(model, dtype=dtype)
    assert (found.path, found.dtype) == ("packed", dtype)
    assert gap_to_reference(model, LONGER, dtype=dtype) < found.tolerance


def test_the_output_layer_is_not_rounded_to_bfloat16(tiny_model):
    raw = torch.tensor(score_one(tiny_model, dtype="bfloat16").candidates[0].per_token.raw)
    assert not torch.equal(raw, raw.bfloat16().float())


def test_the_hooks_that_move_tensors_between_gpus_leave_packing_intact(tiny_model, monkeypatch):
    monkeypatch.setattr(products, "ONEDNN", False)
    unload()
    scorer = load(LogitSettings(model=tiny_model, dtype="float32"))
    unload()
    for module in scorer.engine.reader.model.modules():
        add_hook_to_module(module, AlignDevicesHook(execution_device=scorer.engine.reader.device))
    assert (
        max(largest_gaps(next(scorer.score([SET])).candidates, Reference(tiny_model).score_set(SET))) < 1e-4
    )


def test_the_gpu_script_passes_at_a_tiny_size(capsys, monkeypatch):
    monkeypatch.setattr(gpu_scoring, "HARNESS_BATCH_SIZES", [16])
    monkeypatch.setattr(gpu_scoring, "CONTEXT_LENGTH", 40)
    monkeypatch.setattr(gpu_scoring, "CANDIDATE_LENGTHS", {"even": (5, 20), "ragged": (2, 40)})
    assert gpu_scoring.run_benchmark("tiny", 2, "bfloat16")
    assert "ragged, 1 sets" in capsys.readouterr().out


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("family", FAMILIES)
def test_auto_on_cuda_takes_float16_and_every_fast_path(family, tmp_path, monkeypatch):
    monkeypatch.setattr(self_check, "MIN_COMPILED_PARAMETERS", 0)
    model = save_model(tmp_path, tiny_config(family, **FAMILIES[family]))
    actual = provenance(model, dtype="auto")
    assert (actual.path, actual.dtype, actual.device[:4]) == ("packed", "float16", "cuda")
    assert actual.fast_paths == ["fused attention", "fused output layer", "compiled layers"], (
        actual.path_reason
    )
    assert gap_to_reference(model, LONGER, dtype="auto") < actual.tolerance


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
def test_a_model_spread_over_two_gpus_is_exact(tmp_path, monkeypatch):
    model = save_model(tmp_path, tiny_config(num_hidden_layers=12))
    monkeypatch.setattr(loading, "free_memory", lambda: {0: 550_000, 1: 550_000})
    assert provenance(model).device.count("cuda") == 2
    assert gap_to_reference(model) < 1e-4
