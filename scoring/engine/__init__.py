"""Scores candidates by a language model's logits. The only package that imports torch; it needs no Django.

scorer = load(LogitSettings(model="HuggingFaceTB/SmolLM2-135M"))
for result in scorer.score(sets):
    ...
"""

import os

os.environ["USE_HUB_KERNELS"] = "NO"  # Kernels from the hub are remote code.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # It would send the model's name to a service.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from scoring.engine.scorer import Scorer, load, unload

__all__ = ["Scorer", "load", "unload"]
