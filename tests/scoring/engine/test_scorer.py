import subprocess
import sys
import threading

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from perf.scoring_exact import Reference, largest_gaps
from scoring.engine import head, load, reader, unload
from scoring.logit_types import LogitSettings, SetInput, SetResult
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import SET, gap_to_reference, provenance, score_one


@pytest.fixture
def scorer(tiny_model):
    """One that a test may tamper with."""
    unload()
    yield load(LogitSettings(model=tiny_model, dtype="float32"))
    unload()


def varied(count):
    return [SET.model_copy(update={"id": str(n), "question": "Why? " * n}) for n in range(count)]


def run_out_of_memory_above(rows, scorer, error):
    passes = []

    def check(module, arguments):
        passes.append(arguments[0].shape[1])
        if passes[-1] > rows:
            raise error

    scorer.engine.reader.model.get_input_embeddings().register_forward_pre_hook(check)
    return passes


def test_identical_candidates_get_identical_scores_in_any_order(tiny_model):
    once = score_one(tiny_model).candidates
    twice = score_one(tiny_model, SET.model_copy(update={"candidates": SET.candidates[::-1] * 2})).candidates
    assert twice == once[::-1] * 2


def test_a_result_survives_json(tiny_model):
    result = score_one(tiny_model, context_free=True)
    assert SetResult.model_validate_json(result.model_dump_json()) == result


def test_the_context_free_pass_leaves_background_and_question_blank(tiny_model):
    blind = [score.context_free for score in score_one(tiny_model, context_free=True).candidates]
    expected = Reference(tiny_model).score_set(SET.model_copy(update={"background": "", "question": ""}))
    assert max(largest_gaps(blind, expected)) < 1e-4
    assert gap_to_reference(tiny_model, context_free=True) < 1e-4
    assert score_one(tiny_model).candidates[0].context_free is None


def test_raw_energy_alone_needs_no_vocabulary_projection(tiny_model, monkeypatch):
    both = score_one(tiny_model).candidates
    monkeypatch.delattr(head.Head, "project")
    alone = score_one(tiny_model, raw_only=True).candidates
    assert [(s.raw, s.nll, s.per_token.nll) for s in alone] == [(s.raw, None, None) for s in both]


def test_results_stream_and_the_input_is_read_on_the_calling_thread(scorer):
    threads = []

    def endless():
        while True:
            threads.append(threading.current_thread())
            yield SET

    assert next(scorer.score(endless())).id == SET.id
    assert set(threads) == {threading.current_thread()}


@pytest.mark.parametrize("budget", [1, 150, 400, 10_000])
def test_scores_do_not_move_with_batching(scorer, budget):
    sets = varied(40)
    sets[3] = SET.model_copy(update={"id": "3", "candidates": [""]})
    sets = sets if budget > 150 else sets[:6]
    alone = [score for result in scorer.score(sets) for score in result.candidates]
    scorer.batches_sets, scorer.engine.reader.budget = True, budget
    results = list(scorer.score(sets))
    assert [result.id for result in results] == [item.id for item in sets]
    assert [result.id for result in results if result.failure] == ["3"]
    assert max(largest_gaps([score for result in results for score in result.candidates], alone)) < 1e-4


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("DefaultCPUAllocator: can't allocate")],
)
def test_a_pass_is_halved_when_memory_runs_out(scorer, error):
    (expected,) = scorer.score([SET])
    passes = run_out_of_memory_above(100, scorer, error)
    first, second = scorer.score([SET, SET])
    assert sum(rows > 100 for rows in passes) == 1
    assert max(largest_gaps(first.candidates + second.candidates, expected.candidates * 2)) < 1e-4


def test_a_candidate_too_large_for_memory_fails_only_its_set(scorer):
    run_out_of_memory_above(200, scorer, torch.OutOfMemoryError())
    large, usual = scorer.score([SET.model_copy(update={"candidates": ["a", "#" * 300]}), SET])
    assert (large.failure.code, large.candidates, usual.failure) == ("out_of_memory", [], None)


def test_other_errors_are_not_taken_for_lack_of_memory(scorer):
    run_out_of_memory_above(0, scorer, RuntimeError("device lost"))
    with pytest.raises(RuntimeError, match="device lost"):
        list(scorer.score([SET]))


def test_logits_that_overflow_fail_the_set(scorer):
    scorer.engine.reader.model.get_decoder().norm.weight.data.fill_(torch.inf)
    assert next(scorer.score([SET])).failure.code == "not_finite"


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.parametrize(("family", "path"), [("llama", "packed"), ("falcon", "plain")])
def test_no_tensor_grows_with_vocabulary_times_tokens(family, path, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PLAIN_LOGITS", 2**20)
    monkeypatch.setattr(head, "GPU_CHUNK", head.CPU_CHUNK)
    model = save_model(tmp_path, tiny_config(family, vocab_size=30_000, alibi=path == "plain"))
    assert provenance(model).path == path
    with LargestTensor() as largest:
        result = score_one(model, SetInput(id="a", background="", question="?", candidates=["#" * 400]))
    assert 0 < largest.elements <= 2**20 < result.candidates[0].tokens * 30_000 / 10


def test_the_types_load_without_torch():
    code = "import sys, scoring.logit_types; sys.exit('torch' in sys.modules or 'django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
