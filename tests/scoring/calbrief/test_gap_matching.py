import json
from pathlib import Path
from typing import get_args

import pytest

import goldpack.demo
from annotation.formats.content import GapType
from benchmark.format import Gap
from scoring.calbrief.gap_matching import count_matches

DEMO_PACKS = json.loads(Path(goldpack.demo.__file__).with_name("packs.json").read_text("utf-8"))["packs"]
QUESTION = "Does step-by-step prompting improve the answers of language models?"


def count_pair_matches(generated, gold, generated_type="deployment"):
    gold_gap = Gap(id="g", text=gold, type="deployment")
    return count_matches([{"text": generated, "type": generated_type}], [gold_gap], QUESTION)


def get_gold_gaps(pack):
    return [Gap(id=gap["id"], text=gap["text"], type=gap["type"]) for gap in pack["gaps"]]


@pytest.mark.parametrize(
    "template",
    [
        "Banana.",
        "",
        "{type}",
        "No paper provides {type} evidence, so more research is needed.",
        "No study measures what happens, and nobody has compared the results across papers.",
        "{question}",
        "The papers do not test this: {question}",
    ],
)
def test_count_matches_gives_content_free_gaps_no_credit(template):
    for pack in DEMO_PACKS:
        generated = [
            {
                "type": gap_type,
                "text": template.format(type=gap_type.replace("_", " "), question=pack["question"]),
            }
            for gap_type in get_args(GapType)
        ]
        assert count_matches(generated, get_gold_gaps(pack), pack["question"]) == 0


def test_count_matches_matches_gold_gaps_one_to_one():
    for pack in DEMO_PACKS:
        gold = get_gold_gaps(pack)
        assert count_matches(pack["gaps"], gold, pack["question"]) == len(gold)
        assert count_matches(pack["gaps"][:1] * 3, gold, pack["question"]) == 1


@pytest.mark.parametrize(
    ("generated", "gold", "expected"),
    [
        (
            "Real users of a product were never studied.",
            "No paper has a deployed product, with real users.",
            1,
        ),
        ("Results outside English are missing.", "The evidence is almost all in English.", 1),
        ("No RCT has been run on a GPU.", "There are no RCTs, and no GPU timings.", 1),
        ("缺乏针对老年患者的随机试验。", "没有研究在老年患者中进行随机对照试验。", 1),
        ("没有研究评估这些证据。", "没有研究评估老年患者的证据。", 0),
        ("Real hardware was not compared.", "No paper has a deployed product, with real users.", 0),
        ("...", "?", 0),
    ],
)
def test_count_matches_requires_shared_terms(generated, gold, expected):
    assert count_pair_matches(generated, gold) == expected


def test_count_matches_requires_more_overlap_across_types():
    gold = "Elderly patients in rural clinics are excluded from the trials."
    assert count_pair_matches("Elderly patients may respond differently.", gold) == 1
    assert count_pair_matches("Elderly patients may respond differently.", gold, "other") == 0
    assert count_pair_matches("Trials exclude elderly patients of rural clinics.", gold, "other") == 1


def test_count_matches_rejects_keyword_list():
    keywords = " ".join(gap["text"] for pack in DEMO_PACKS for gap in pack["gaps"])
    assert count_pair_matches(keywords, DEMO_PACKS[0]["gaps"][0]["text"]) == 0
