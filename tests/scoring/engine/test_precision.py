"""The dtype `auto` as on a GPU: each precision is measured against float32 before it is used."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from accounts.errors import Refused
from scoring.engine import load, loading, precision, unload
from scoring.engine.compilation import get_decoder_layers
from scoring.engine.probes import PROBE_SET
from scoring.logit_types import LogitSettings
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import gap_to_reference, provenance


@pytest.fixture(autouse=True)
def gpu_dtype_order(monkeypatch):
    def get_dtypes(settings):
        return ("float16", "bfloat16", "float32") if settings.dtype == "auto" else (settings.dtype,)

    monkeypatch.setattr(loading, "_get_dtypes", get_dtypes)
    unload()
    yield
    unload()


def save_scaled_model(directory, scales):
    """Save a tiny Llama, with the parameter of each name in `scales` multiplied by its value."""
    model = AutoModelForCausalLM.from_pretrained(save_model(directory, tiny_config()))
    for name, scale in scales.items():
        model.get_parameter(name).data *= scale
    model.save_pretrained(directory)
    return str(directory)


# Like GPT-2's, the first model's logits are so large that rounding moves raw energy.
LARGE_LOGITS = {"lm_head.weight": 300}
FLOAT16_OVERFLOW = {"model.embed_tokens.weight": 1e6, "lm_head.weight": 0.2}


@pytest.mark.parametrize(
    ("scales", "expected_dtype"), [({}, "float16"), (FLOAT16_OVERFLOW, "bfloat16"), (LARGE_LOGITS, "float32")]
)
def test_auto_takes_first_dtype_within_limit(scales, expected_dtype, tmp_path):
    model = save_scaled_model(tmp_path, scales)
    assert provenance(model, dtype="auto").dtype == expected_dtype
    assert gap_to_reference(model, PROBE_SET, dtype="auto") <= precision.MAX_ERROR


def test_measured_error_equals_independent_float32_pass(tmp_path):
    model = save_scaled_model(tmp_path, LARGE_LOGITS)
    actual = provenance(model, dtype="bfloat16")
    assert actual.measured_error > precision.MAX_ERROR
    assert actual.measured_error == pytest.approx(
        gap_to_reference(model, PROBE_SET, dtype="bfloat16"), rel=0.01
    )
    assert actual.tolerance == 4 * actual.measured_error


def test_auto_stops_when_only_float32_qualifies_and_does_not_fit(tmp_path, monkeypatch):
    model = save_scaled_model(tmp_path, LARGE_LOGITS)
    device = next(iter(loading.free_memory()))
    monkeypatch.setattr(loading, "free_memory", lambda: {device: 150_000})
    with pytest.raises(Refused, match=r"In float16 .* In bfloat16 .* needs 0.0 GB in float32"):
        provenance(model, dtype="auto")


def test_explicit_dtype_that_overflows_is_refused(tmp_path):
    with pytest.raises(Refused, match="not finite"):
        provenance(save_scaled_model(tmp_path, FLOAT16_OVERFLOW), dtype="float16")


def test_load_reuses_engine_for_dtype_that_auto_chose(tiny_model):
    engine = load(LogitSettings(model=tiny_model)).engine
    assert load(LogitSettings(model=tiny_model, dtype="float16")).engine is engine
    assert load(LogitSettings(model=tiny_model, dtype="float32")).engine is not engine


def test_stream_in_float32_converts_one_layer_at_a_time(tiny_model):
    model = AutoModelForCausalLM.from_pretrained(tiny_model, dtype=torch.bfloat16)
    layers = get_decoder_layers(model)
    ids = torch.arange(20)[None]
    dtypes = []
    layers[1].mlp.register_forward_hook(lambda *_: dtypes.extend(x.mlp.up_proj.weight.dtype for x in layers))
    with precision.stream_in_float32(model, model.device):
        logits = model(ids).logits
    assert dtypes == [torch.bfloat16, torch.float32]
    assert {parameter.dtype for parameter in model.parameters()} == {torch.bfloat16}
    assert torch.equal(logits, model.float()(ids).logits)
