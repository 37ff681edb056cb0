import json
import shutil
import weakref
from pathlib import Path
from unittest import mock

import pytest
import torch
from huggingface_hub import errors
from transformers import AutoModel

from accounts.errors import Refused
from scoring.engine import load, loading, unload
from scoring.logit_types import TEMPLATE, LogitSettings
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import provenance, score_one


@pytest.fixture
def folder(tiny_model, tmp_path):
    return Path(shutil.copytree(tiny_model, tmp_path / "a model"))


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def refusal(model, **settings):
    with pytest.raises(Refused) as caught:
        provenance(str(model), **settings)
    return str(caught.value)


def test_provenance(other_tiny_model):
    found = provenance(other_tiny_model)
    assert (found.architecture, found.dtype, found.template) == ("Gemma2ForCausalLM", "float32", TEMPLATE)
    assert (found.bos, found.soft_cap, found.tolerance) == ("<s>", 3.0, 1e-4)
    assert found.device.startswith("cuda" if torch.cuda.is_available() else "cpu")
    assert found.versions["torch"].partition("+")[0] == torch.__version__.partition("+")[0]


def test_one_model_is_kept_at_a_time(tiny_model, other_tiny_model):
    first = load(LogitSettings(model=tiny_model))
    pinned = LogitSettings(model=tiny_model, revision=first.provenance.revision, raw_only=True)
    assert load(pinned).engine is first.engine
    weights = weakref.ref(first.engine.reader.model)
    del first
    load(LogitSettings(model=other_tiny_model))
    assert weights() is None


def test_a_folders_revision_follows_its_content(tiny_model, folder):
    revision, before = provenance(tiny_model).revision, score_one(str(folder))
    assert provenance(str(folder)).revision == revision
    save_model(folder, seed=5)
    assert provenance(str(folder)).revision != revision
    assert score_one(str(folder)) != before
    assert "are not revision" in refusal(folder, revision=revision)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (errors.GatedRepoError, "Accept its terms at https://huggingface.co/lab/model, then set HF_TOKEN"),
        (errors.RepositoryNotFoundError, "There is no folder or Hugging Face model called lab/model"),
        (errors.RevisionNotFoundError, "no such revision"),
        (errors.HfHubHTTPError, "Hugging Face did not supply it"),
    ],
)
def test_the_hubs_refusals_say_what_to_do(error, advice, monkeypatch):
    monkeypatch.setattr(
        loading, "hf_hub_download", mock.Mock(side_effect=error("no", response=mock.MagicMock()))
    )
    assert advice in refusal("lab/model")


def test_a_revision_cannot_name_a_file():
    for revision in ("../../token", "/etc/hostname"):
        assert "not the name of a branch" in refusal("lab/model", revision=revision)


def test_missing_folders_and_files(folder, tmp_path):
    assert "There is no folder" in refusal(tmp_path / "nowhere")
    assert "There is no folder" in refusal("~nobody-at-all/x y")
    assert "There is no folder" in refusal("x" * 400)
    assert "has no config.json" in refusal(tmp_path)
    (folder / "model.safetensors").write_bytes(b"cut short")
    assert "Check that its files are whole" in refusal(folder)


@pytest.mark.parametrize("family", ["llama", "gpt2", "qwen2", "gemma2"])
def test_a_folder_without_a_tokenizer(family, tmp_path):
    save_model(tmp_path, tiny_config(family))
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    assert "tokenizer" in refusal(tmp_path).removeprefix(str(tmp_path))


def test_a_model_that_is_too_large_is_refused_before_its_weights_are_read(folder):
    edit_config(folder, vocab_size=10**11)
    assert "needs 25,600.0 GB in float32" in refusal(folder)


def test_missing_weights_are_never_filled_at_random(folder):
    AutoModel.from_config(tiny_config()).save_pretrained(folder)
    assert "lm_head.weight" in refusal(folder)


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_a_model_that_can_see_the_token_it_predicts_is_refused(family, tmp_path):
    if family == "bert":
        save_model(tmp_path, tiny_config(family))
    else:
        tiny_config(family).save_pretrained(tmp_path)
    assert "Choose a causal language model" in refusal(tmp_path)


def test_a_models_own_code_is_never_run(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    edit_config(folder, auto_map=classes)
    assert provenance(str(folder)).architecture == "LlamaForCausalLM"
    edit_config(folder, model_type="custom")
    assert "Goldpack never runs" in refusal(folder)
    assert not (folder / "ran").exists()


def test_an_attention_implementation_named_by_the_checkpoint_is_ignored(tiny_model, folder):
    edit_config(folder, attn_implementation="flash_attention_2")
    assert score_one(str(folder)) == score_one(tiny_model)


def test_a_model_spreads_over_gpus_only_when_one_is_too_small(monkeypatch):
    source, config = loading.Source("m", "", "r", ("float32",)), tiny_config()

    def placed(*sizes):
        monkeypatch.setattr(loading, "free_memory", lambda: dict(enumerate(sizes)))
        return loading.placement(source, config, "float32")[0]

    assert placed(100_000, 300_000) == {"": 1}
    assert placed(150_000, 150_000) == "balanced"
    with pytest.raises(Refused, match="GPU memory has room for"):
        placed(50_000, 50_000)


def test_running_out_of_memory_while_loading(tiny_model, monkeypatch):
    unload()
    failing = mock.Mock(side_effect=torch.OutOfMemoryError())
    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", failing)
    assert "Choose a smaller model" in refusal(tiny_model)
