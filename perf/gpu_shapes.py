"""The shapes of published models, for timing with random weights."""

from transformers import AutoConfig, PreTrainedConfig

# Model type, vocabulary, width, MLP width, layers, heads, key heads, head width; then other options.
SHAPES = {
    "llama-3.2-1b": (("llama", 128_256, 2048, 8192, 16, 32, 8, 64), {"tie_word_embeddings": True}),
    "mistral-7b": (("mistral", 32_768, 4096, 14_336, 32, 32, 8, 128), {"sliding_window": None}),
    "gemma-2-2b": (("gemma2", 256_000, 2304, 9216, 26, 8, 4, 256), {}),
    "gemma-4-12b": (
        ("gemma4_unified_text", 262_144, 3840, 15_360, 48, 16, 8, 256),
        {
            "global_head_dim": 512,
            "num_global_key_value_heads": 1,
            "attention_k_eq_v": True,
            "final_logit_softcapping": 30.0,
        },
    ),
    "gpt-oss-20b": (("gpt_oss", 201_088, 2880, 2880, 24, 64, 8, 64), {"num_local_experts": 32}),
    "tiny": (("llama", 1000, 256, 1024, 2, 4, 1, 64), {}),
}
FIELDS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
)


def build_config(shape: str, **changes: object) -> PreTrainedConfig:
    (model_type, *sizes), options = SHAPES[shape]
    fields = dict(zip(FIELDS, sizes, strict=True))
    return AutoConfig.for_model(model_type, max_position_embeddings=131_072, **fields | options | changes)
