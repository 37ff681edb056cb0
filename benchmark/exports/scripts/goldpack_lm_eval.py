"""Dataset loaders and metrics for the lm-evaluation-harness tasks in this directory."""

import json
from pathlib import Path

import datasets

DIRECTORY = Path(__file__).parent
TOKENIZER_OPTIONS = ("revision", "subfolder", "trust_remote_code", "gguf_file")


def read_rows(filename):
    with (DIRECTORY / filename).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def build_dataset(files, complete_row):
    splits = {
        split: datasets.Dataset.from_list([{**row, **complete_row(row)} for row in read_rows(filename)])
        for split, filename in files.items()
    }
    return datasets.DatasetDict(splits)


def load_items(files, **metadata):
    """Build each item's prompt from its pack and its scheme, which are stored once."""
    packs = {row["id"]: row["text"] for row in read_rows("packs.jsonl")}
    schemes = {row["id"]: row["text"] for row in read_rows("schemes.jsonl")}

    def build_prompt(row):
        return {"prompt": f"{packs[row['pack']]}\n\n{row['statement']}\n\n{schemes[row['scheme']]}\nAnswer:"}

    return build_dataset(files, build_prompt)


def load_sets(files, **metadata):
    """Add each candidate's token count, which the harness does not pass to a metric."""
    tokenizer = load_tokenizer(metadata)
    return build_dataset(files, lambda row: count_tokens(tokenizer, row["prompt"], row["choices"]))


def load_tokenizer(metadata):
    """`lm_eval` merges --model_args and --metadata into `metadata`."""
    from transformers import AutoTokenizer

    name = metadata.get("tokenizer") or metadata.get("pretrained") or metadata.get("model")
    if not isinstance(name, str):
        raise ValueError(
            "Per-token NLL needs the model's tokenizer. Pass --model_args pretrained=NAME or "
            '--metadata \'{"tokenizer": "NAME"}\', or in Python TaskManager(metadata={"tokenizer": "NAME"}).'
        )
    options = {option: metadata[option] for option in TOKENIZER_OPTIONS if option in metadata}
    return AutoTokenizer.from_pretrained(name, **options)


def count_tokens(tokenizer, prompt, candidates):
    """The harness scores " " + candidate. Where that space is a token of its own, Goldpack excludes it.

    An extra continuation of one space then gives its log-probability, for `compute_nll` to subtract.
    """
    prompt_length = len(tokenizer.encode(prompt, add_special_tokens=False))
    continuations = [f" {candidate}" for candidate in candidates]
    texts = [prompt + continuation for continuation in continuations]
    encodings = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
    token_counts = []
    has_space_token = []
    for offsets in encodings["offset_mapping"]:
        _, first_token_end = offsets[prompt_length]
        has_space_token.append(first_token_end <= len(prompt) + 1)
        token_counts.append(len(offsets) - prompt_length - has_space_token[-1])
    if any(has_space_token):
        continuations.append(" ")
    return {"continuations": continuations, "token_counts": token_counts, "has_space_token": has_space_token}


def compute_nll(doc, results):
    """Return each candidate's mean negative log-likelihood per token."""
    log_likelihoods = [log_likelihood for log_likelihood, _ in results]
    return [
        -(log_likelihoods[index] - (log_likelihoods[-1] if has_space_token else 0))
        / doc["token_counts"][index]
        for index, has_space_token in enumerate(doc["has_space_token"])
    ]


def score_set(doc, results):
    """Rank by per-token NLL. A tie earns the expected value over random tie-breaking."""
    losses = compute_nll(doc, results)
    gold_loss = losses[doc["gold"]]
    first_rank = 1 + sum(loss < gold_loss for loss in losses)
    ranks = range(first_rank, first_rank + losses.count(gold_loss))
    return {
        "acc": sum(rank == 1 for rank in ranks) / len(ranks),
        "hit_at_5": sum(rank <= 5 for rank in ranks) / len(ranks),
        "mrr": sum(1 / rank for rank in ranks) / len(ranks),
    }
