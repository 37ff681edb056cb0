"""The texts on which a loaded model's paths and precision are checked."""

from dataclasses import dataclass

import numpy as np
from transformers import TokenizersBackend

from scoring.engine.encoding import Encoder, Prompt
from scoring.logit_types import LogitSettings, SetInput

PROBE_SET = SetInput(
    id="self-check",
    background="Enzymes speed up reactions by lowering the energy barrier.",
    question="Why does heat stop an enzyme?",
    candidates=[
        "Heat unfolds the protein, so that its active site no longer fits the substrate.",
        "Heat makes the water around it evaporate before any of the reactants can meet.",
        "Molecules that move quickly bounce off each other instead of forming a bond.",
        "Above 45 °C, hydrogen bonds in the β-sheets break faster than they re-form, and chains aggregate.",
        "The Zn2+ cofactor dissociates (Kd rises from 3 nM to 1.2 µM), leaving an inactive apoenzyme.",
        "We hypothesize that thermal motion of a flexible loop gates the entry of substrate to the pocket.",
        "Asparagine residues are deamidated at high temperature, which changes the charge of the surface.",
        "A negative activation heat capacity bends the Arrhenius plot, so the rate falls with no unfolding.",
        "Disulfide bridges are reshuffled by free thiols, and the misfolded forms cannot bind their ligand.",
        "Heat-shock proteins such as Hsp70 bind the enzyme and hold it until the cell has cooled again.",
        "The buffer's pKa drops as it warms; the catalytic histidine then loses the proton that it needs.",
        "Oxygen is less soluble in warm water, so that oxidases run short of their second substrate.",
        "Tetramers split into monomers, each of which carries only one half of a shared binding site.",
        "Proteases in the extract become more active, and digest the enzyme within 10-15 minutes.",
        "Lipid membranes melt, releasing bound enzymes into the cytosol, far from their reaction partners.",
        "Product inhibition grows stronger with temperature, because release is driven by enthalpy.",
    ],
)
CHECKED_CANDIDATE_COUNT = 3
LONG_PROBE_LENGTH = 1100  # tokens; longer than the sliding windows of GPT-OSS and Gemma 4


@dataclass(frozen=True)
class Probes:
    """Prompts that are scored from their second token on."""

    # For each candidate's prompt, how many of its last tokens are the candidate's.
    candidate_lengths: dict[Prompt, int]
    # The prompts on which a fast path is compared with the plain path.
    checked_prompts: list[Prompt]

    @property
    def prompts(self) -> list[Prompt]:
        return list(dict.fromkeys([*self.candidate_lengths, *self.checked_prompts]))


def build_probes(tokenizer: TokenizersBackend, max_tokens: int | None, *, include_long: bool) -> Probes:
    """With `include_long`, one more prompt crosses the GPU kernels' tiles and the shorter windows."""
    encoded = Encoder(tokenizer, None).encode(PROBE_SET, LogitSettings(model=PROBE_SET.id)).prompts
    lengths = {Prompt(prompt.ids[:max_tokens], 1): len(prompt.targets) for prompt in encoded}
    checked_prompts = list(lengths)[:CHECKED_CANDIDATE_COUNT]
    if include_long:
        ids = np.concatenate([encoded[0].ids, *(prompt.targets for prompt in encoded[1:] * 8)])
        checked_prompts.append(Prompt(ids[:LONG_PROBE_LENGTH][:max_tokens], 1))
    return Probes(lengths, checked_prompts)
