"""Detection of a prompt that the server truncated silently, from the prompt tokens that it reports."""

import re

MIN_CONTEXT_TOKENS = 256
# Prepended to a prompt, it raises the reported count unless the server truncates.
PADDING = "Ignore this line: 1, 2, 3, 4.\n"

# Scripts without spaces between words, and the most characters that a token of prose averages in each.
UNSPACED_SCRIPTS = (
    (re.compile(r"[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"), 2.5),  # Han
    (re.compile(r"[\u3040-\u30ff]"), 4),  # Kana
    (re.compile(r"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]"), 8),  # Thai, Lao, Tibetan, Myanmar, Khmer
)
# Unlike \w+, this does not split a word at a combining mark, such as a Devanagari vowel sign.
WORD = re.compile(r"\d{1,3}|[^\s\d!-/:-@\[-`{-~]+")


def is_truncated(text: str, prompt_tokens: int, context_tokens: int | None) -> bool:
    """Return whether `prompt_tokens` fills the context, or is too few for `text` under any tokenizer."""
    if prompt_tokens < MIN_CONTEXT_TOKENS:
        return False
    if context_tokens and prompt_tokens >= context_tokens - 1:
        return True
    return prompt_tokens < 0.95 * count_min_tokens(text)


def is_truncation_length(prompt_tokens: int, context_tokens: int | None) -> bool:
    """Return whether a server could have truncated to `prompt_tokens`. A whole prompt can match too.

    Ollama keeps a full window or, in later versions, half a window plus 2 tokens (3 with a BOS token).
    """
    if context_tokens and prompt_tokens - context_tokens // 2 in (2, 3):
        return True
    return prompt_tokens >= 1000 and (prompt_tokens % 512 in (0, 2, 3) or prompt_tokens % 500 in (0, 2))


def count_min_tokens(text: str) -> float:
    """Return a lower bound on the tokens in `text`. A word is at least one token."""
    token_count = 0.0
    for script, characters_per_token in UNSPACED_SCRIPTS:
        text, character_count = script.subn(" ", text)
        token_count += character_count / characters_per_token
    return token_count + len(WORD.findall(text))
