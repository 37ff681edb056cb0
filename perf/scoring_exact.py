"""Compare the engine's scores with one plain float32 forward pass a candidate.

python perf/scoring_exact.py ranking.jsonl --papers papers.jsonl
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from annotation.formats.files import InputFile
from annotation.formats.layouts import read_bundle
from scoring.engine import load
from scoring.logit_types import LogitSettings, Score, SetInput


class Reference:
    """The definition of the scores. It shares no code with the engine."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.model.to(device)
        bos = self.tokenizer.bos_token_id
        self.bos = [bos] if self.tokenizer("text").input_ids[0] == bos else []

    @torch.inference_mode()
    def score(self, background: str, question: str, candidate: str, include_label: bool = False) -> Score:
        context = f"Background: {background}\nResearch Question: {question}\n"
        text = f"{context}Hypothesis: {candidate}"
        begin = len(context) if include_label else len(text) - len(candidate)
        encoded = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        count = sum(end > begin for _, end in encoded.offset_mapping)
        ids = torch.tensor(self.bos + encoded.input_ids, device=self.model.device)
        logits = self.model(ids[None], use_cache=False).logits[0, -count - 1 : -1].double()
        chosen = logits.gather(1, ids[-count:, None])[:, 0]
        return Score(
            nll=(logits.logsumexp(1) - chosen).mean().item(), raw=-chosen.mean().item(), tokens=count
        )

    def score_set(self, item: SetInput, include_label: bool = False) -> list[Score]:
        return [self.score(item.background, item.question, text, include_label) for text in item.candidates]


def largest_gaps(found: list[Score], expected: list[Score]) -> tuple[float, float]:
    """In NLL and in raw energy."""
    assert [score.tokens for score in found] == [score.tokens for score in expected]
    pairs = list(zip(found, expected, strict=True))
    return max(abs(a.nll - b.nll) for a, b in pairs), max(abs(a.raw - b.raw) for a, b in pairs)


def sets_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--papers", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    return parser


def read_sets(path: Path, papers: Path | None) -> list[SetInput]:
    bundle = read_bundle(InputFile.open(path), papers=papers and InputFile.open(papers))
    return [
        SetInput(
            id=s.id, background=s.background, question=s.question, candidates=[c.text for c in s.candidates]
        )
        for s in bundle.sets()
    ]


def main() -> None:
    parser = sets_parser(__doc__)
    parser.add_argument("--dtype", nargs="+", default=["float32"], help="the engine's, one or several")
    parser.add_argument("--limit", type=int, help="only the first sets")
    parser.add_argument("--out", type=Path, help="save the reference scores as JSON lines")
    args = parser.parse_args()
    sets = read_sets(args.sets, args.papers)[: args.limit]
    reference = Reference(args.model, "cuda" if torch.cuda.is_available() else "cpu")
    expected = {item.id: reference.score_set(item) for item in sets}
    del reference
    if args.out:
        with args.out.open("w") as out:
            for item in sets:
                pairs = zip(item.candidates, expected[item.id], strict=True)
                candidates = [{"text": text, **score.model_dump()} for text, score in pairs]
                print(json.dumps({"id": item.id, "candidates": candidates}), file=out)
    for dtype in args.dtype:
        scorer = load(LogitSettings(model=args.model, dtype=dtype))
        found = [score for result in scorer.score(sets) for score in result.candidates]
        nll, raw = largest_gaps(found, [score for item in sets for score in expected[item.id]])
        print(
            f"{dtype}, {scorer.provenance.path} path, {len(sets)} sets, {len(found)} candidates: "
            f"largest difference {nll:.1e} in NLL, {raw:.1e} in raw energy; "
            f"tolerance {scorer.provenance.tolerance:g}"
        )


if __name__ == "__main__":
    main()
