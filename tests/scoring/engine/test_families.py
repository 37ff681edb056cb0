"""Every family's scores equal its own plain forward pass, on whichever path it takes."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import LlamaMLP

from perf.scoring_exact import largest_gaps
from scoring.engine import attention, head, load, products, reader
from scoring.logit_types import LogitSettings, SetInput
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import SET, gap_to_reference, provenance, score_one

WINDOW = {"sliding_window": 12}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
GEMMA4 = WINDOW | {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "head_dim": 8,
    "global_head_dim": 16,
    "final_logit_softcapping": 2.0,
}
PER_LAYER = {"num_kv_shared_layers": 2, "vocab_size_per_layer_input": 448, "hidden_size_per_layer_input": 8}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}

PACKED = {
    "llama": {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True},
    "mistral": WINDOW,
    "gemma2": MIXED
    | {
        "head_dim": 8,
        "query_pre_attn_scalar": 2,
        "attn_logit_softcapping": 1.5,
        "final_logit_softcapping": 2.0,
    },
    "gemma4_text": GEMMA4 | PER_LAYER,
    "gemma4_unified_text": GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "phi": {},
    "phi3": WINDOW,
    "gpt_oss": MIXED | EXPERTS | {"head_dim": 8},
    "qwen2": MIXED | {"use_sliding_window": True},
    "qwen3": {"head_dim": 16},
    "mixtral": WINDOW | EXPERTS,
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "cohere": {"logit_scale": 0.5},
    "granite": {"logits_scaling": 3.0, "attention_multiplier": 0.5},
}
PLAIN = {
    "mamba": ({"state_size": 4}, "layers"),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, "conv layers"),
    "dory": ({"head_dim": 8}, "transforms its logits"),
    "bloom": ({}, "ALiBi"),
    "falcon": ({"alibi": True}, "ALiBi"),
    "llama4_text": (
        EXPERTS | {"head_dim": 8, "attention_chunk_size": 64, "intermediate_size_mlp": 64},
        "chunked_attention layers",
    ),
}


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a tiny model crosses every boundary that a real one does."""
    monkeypatch.setattr(attention, "CPU_BLOCK", 16)
    monkeypatch.setattr(head, "CPU_CHUNK", (50, 100))
    monkeypatch.setattr(reader, "PLAIN_LOGITS", 448 * 20)


@pytest.mark.parametrize("family", PACKED)
def test_the_packed_path_is_exact(family, tmp_path, small_chunks):
    model = save_model(tmp_path, tiny_config(family, **PACKED[family]))
    assert provenance(model).path == "packed", provenance(model).path_reason
    assert provenance(model).soft_cap == PACKED[family].get("final_logit_softcapping")
    assert gap_to_reference(model) < 1e-4


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt_oss"])
def test_it_is_exact_without_onednn(family, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr(products, "ONEDNN", False)
    model = save_model(tmp_path, tiny_config(family, **PACKED[family]))
    assert provenance(model).path == "packed"
    assert gap_to_reference(model) < 1e-4


@pytest.mark.parametrize(
    ("family", "without"),
    [
        ("mistral", {"sliding_window": 1000}),
        ("gpt_oss", {"sliding_window": 1000}),
        ("gemma2", {"attn_logit_softcapping": None}),
        ("gemma2", {"final_logit_softcapping": None}),
        ("gemma4_text", {"final_logit_softcapping": None}),
    ],
)
def test_windows_and_caps_matter_in_these_models(family, without, tmp_path):
    whole = save_model(tmp_path / "whole", tiny_config(family, **PACKED[family]))
    lacking = save_model(tmp_path / "lacking", tiny_config(family, **PACKED[family] | without))
    assert max(largest_gaps(score_one(whole).candidates, score_one(lacking).candidates)) > 0.01


@pytest.mark.parametrize("window", [1, 17, 100])
def test_windows_shorter_than_a_block_and_longer_than_the_self_check(window, tmp_path, small_chunks):
    model = save_model(tmp_path, tiny_config("mistral", sliding_window=window))
    assert provenance(model).path == "packed"
    assert gap_to_reference(model, SET.model_copy(update={"background": SET.background * 6})) < 1e-4


@pytest.mark.parametrize(
    ("family", "text"), [("gemma4", "gemma4_text"), ("gemma4_unified", "gemma4_unified_text")]
)
def test_a_multimodal_checkpoint_is_read_through_its_text_model(family, text, tmp_path):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.for_model(
        family,
        text_config=tiny_config(text, **PACKED[text], use_bidirectional_attention="vision"),
        vision_config=vision if family == "gemma4" else None,
    )
    model = save_model(tmp_path, config)
    found = provenance(model)
    assert (found.path, found.soft_cap, found.max_tokens) == ("packed", 2.0, 16384), found.path_reason
    assert found.architecture.endswith("ForConditionalGeneration")
    assert gap_to_reference(model) < 1e-4


def test_longrope_follows_the_length_of_each_candidate(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 100.0}
    model = save_model(
        tmp_path, tiny_config("phi3", rope_parameters=rope, original_max_position_embeddings=120)
    )
    item = SetInput(id="a", background="~" * 95, question="?", candidates=["#" * n for n in range(1, 30)])
    scorer = load(LogitSettings(model=model, dtype="float32"))
    lengths = {len(prompt.ids) for prompt in scorer.engine.encoder.encode(item, scorer.settings).prompts}
    assert {119, 120, 121, 122} <= lengths
    assert scorer.provenance.path == "packed"
    assert gap_to_reference(model, item) < 1e-4


@pytest.mark.parametrize("family", PLAIN)
def test_other_models_take_the_plain_path_and_say_why(family, tmp_path, small_chunks):
    changes, reason = PLAIN[family]
    model = save_model(tmp_path, tiny_config(family, **changes))
    assert provenance(model).path == "plain"
    assert reason in provenance(model).path_reason
    assert gap_to_reference(model) < 1e-4
    assert score_one(model, raw_only=True).candidates[0].nll is None


def test_the_self_check_catches_an_unknown_mixing_of_positions(tmp_path, monkeypatch):
    monkeypatch.setattr(LlamaMLP, "forward", lambda self, hidden: hidden.cumsum(1) / 10)
    model = save_model(tmp_path)
    assert "packing moved its scores" in provenance(model).path_reason
    assert gap_to_reference(model) < 1e-4


def test_the_self_check_catches_an_unknown_transform_of_logits(tmp_path, monkeypatch):
    forward = LlamaForCausalLM.forward

    def squashed(*args, **kwargs):
        output = forward(*args, **kwargs)
        output.logits = output.logits.asinh()
        return output

    monkeypatch.setattr(LlamaForCausalLM, "forward", squashed)
    model = save_model(tmp_path)
    assert "transforms its logits" in provenance(model).path_reason
    assert gap_to_reference(model) < 1e-4


def test_a_mask_that_differs_only_far_out_is_noticed():
    def chunked(batch, head, query, key):
        return (key <= query) & (key // 8192 == query // 8192)

    assert attention.describe_mask(mask_function=chunked, local_size=8192) is None


def test_gpt_oss_in_its_published_mxfp4_form(tmp_path):
    folder = Path(save_model(tmp_path, tiny_config("gpt_oss", **PACKED["gpt_oss"])))
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        weights[f"{name}_blocks"] = torch.randint(
            256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8
        )
        weights[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 122, dtype=torch.uint8)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"quantization_config": {"quant_method": "mxfp4"}})
    )
    exact = score_one(str(folder)).candidates
    assert provenance(str(folder)).path == "packed"
    rounded = score_one(str(folder), dtype="bfloat16").candidates
    assert max(largest_gaps(rounded[:3], exact[:3])) < provenance(str(folder), dtype="bfloat16").tolerance


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"])
def test_real_models_are_exact(model):
    found = provenance(model)
    assert (found.path, found.bos, len(found.revision)) == ("packed", None, 40)
    item = SET.model_copy(update={"candidates": [*SET.candidates, "  Ends with <|endoftext|> and blanks.  "]})
    assert gap_to_reference(model, item) < 1e-4
