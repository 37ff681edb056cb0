import pytest

from perf.scoring_exact import Reference, largest_gaps
from scoring.engine import load
from scoring.engine.encoding import Encoder
from scoring.logit_types import LogitSettings, SetInput
from tests.fixtures.models import save_model, tiny_config, tiny_tokenizer
from tests.scoring.engine.examples import SET, gap_to_reference, provenance, score_one

SETTINGS = LogitSettings(model="any")
AWKWARD = SetInput(
    id="awkward",
    background="背景没有空格 {question}  ",
    question="为什么？ \n",
    candidates=[
        "The gel",
        "A gel",
        "没有空格的假设",
        " leading blank",
        "trailing blanks   ",
        "\nline",
        "🧪",
        " ",
    ],
)


@pytest.fixture(scope="module")
def short_model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("short"), tiny_config(max_position_embeddings=100))


@pytest.mark.parametrize("include_label", [False, True])
@pytest.mark.parametrize("words", [False, True])
def test_spans_follow_characters_whatever_happens_at_the_join(words, include_label, tmp_path):
    model = save_model(tmp_path, tokenizer=tiny_tokenizer(words=words))
    assert gap_to_reference(model, AWKWARD, include_label=include_label) < 1e-4


def test_a_token_that_straddles_the_join_belongs_to_the_candidate():
    tokenizer = tiny_tokenizer(words=False)
    prompts = Encoder(tokenizer, None).encode(AWKWARD, SETTINGS).prompts
    assert tokenizer.decode(prompts[0].targets).endswith("sis: The gel")
    assert tokenizer.decode(prompts[2].targets) == "没有空格的假设"
    assert len({prompt.ids[: prompt.start].tobytes() for prompt in prompts}) > 1


@pytest.mark.parametrize("include_label", [False, True])
def test_token_spans_tile_each_candidate(tiny_model, include_label):
    result = score_one(tiny_model, AWKWARD, include_label=include_label)
    for text, score in zip(AWKWARD.candidates, result.candidates, strict=True):
        tokens = score.per_token
        spans = dict.fromkeys(zip(tokens.starts, tokens.ends, strict=True))
        assert "".join(text[start:end] for start, end in spans) == text
        assert len(tokens.starts) == len(tokens.nll) == len(tokens.raw) == score.tokens
        assert sum(tokens.nll) / score.tokens == pytest.approx(score.nll)
        assert sum(tokens.raw) / score.tokens == pytest.approx(score.raw)


@pytest.mark.parametrize(
    ("template", "bos"), [("$A", None), ("<s> $A", "<s>"), ("<s> <s> $A", "<s>"), ("<s> $A </s>", "<s>")]
)
def test_bos_follows_the_tokenizer_at_most_once_and_eos_is_never_added(template, bos, tmp_path):
    model = save_model(tmp_path, tokenizer=tiny_tokenizer(template))
    assert provenance(model).bos == bos
    assert gap_to_reference(model) < 1e-4


def test_special_token_strings_stay_text():
    tokenizer = tiny_tokenizer()
    item = SetInput(id="a", background="<s></s>", question="<pad>", candidates=["</s> and <s>"])
    (prompt,) = Encoder(tokenizer, None).encode(item, SETTINGS).prompts
    assert [token for token in prompt.ids if token in tokenizer.all_special_ids] == [tokenizer.bos_token_id]
    assert tokenizer.decode(prompt.targets) == "</s> and <s>"


def test_truncation_saved_in_a_tokenizer_is_ignored():
    tokenizer = tiny_tokenizer()
    tokenizer.backend_tokenizer.enable_truncation(8)
    tokenizer.backend_tokenizer.enable_padding(length=500)
    prompt = Encoder(tokenizer, None).encode(SET, SETTINGS).prompts[0]
    assert tokenizer.decode(prompt.targets) == " " + SET.candidates[0]


def test_a_set_that_is_too_long_fails_by_name_and_the_others_go_on(short_model):
    long = SET.model_copy(update={"id": "long", "background": "word " * 200})
    results = list(load(LogitSettings(model=short_model)).score([long, SET]))
    assert (results[0].id, results[0].failure.code, results[0].candidates) == ("long", "too_long", [])
    assert "this model reads 100" in results[0].failure.message
    assert (results[1].failure, results[1].background_cut) == (None, 0)


def test_cutting_is_equal_for_all_candidates_minimal_and_reported(short_model):
    # The candidate with the most tokens is not the one with the most characters.
    long = SET.model_copy(update={"background": "#" * 500, "candidates": ["The catalyst " * 3, "凝胶" * 8]})
    result = score_one(short_model, long, cut_background=True)
    kept = long.model_copy(update={"background": long.background[: -result.background_cut]})
    assert max(largest_gaps(result.candidates, Reference(short_model).score_set(kept))) < 1e-4
    assert score_one(short_model, kept).failure is None
    assert score_one(short_model, kept.model_copy(update={"background": kept.background + "#"})).failure


def test_candidates_are_never_cut(short_model):
    result = score_one(
        short_model, SET.model_copy(update={"candidates": ["a", "#" * 200]}), cut_background=True
    )
    assert result.failure.message.startswith("Even with no background")


def test_an_empty_candidate_fails_its_set(tiny_model):
    assert score_one(tiny_model, SET.model_copy(update={"candidates": ["a", ""]})).failure.code == "no_tokens"
