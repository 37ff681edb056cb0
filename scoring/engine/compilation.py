"""Decoder layers through torch.compile, which fuses their norms, rotary embeddings and activations."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from transformers.modeling_layers import GradientCheckpointingLayer


def get_decoder_layers(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


class CompiledLayers:
    """Layers of one kind share a compiled graph, so compile time does not grow with the model's depth."""

    def __init__(self, decoder: nn.Module) -> None:
        # The previous model's graphs would count towards torch's limit of recompilations.
        torch.compiler.reset()
        self._forwards = {
            layer: torch.compile(layer.forward, dynamic=True, options={"split_reductions": False})
            for layer in get_decoder_layers(decoder)
        }

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Outside this context the layers are the model's own, which generation and the plain path use."""
        originals = {layer: layer.forward for layer in self._forwards}
        try:
            for layer, forward in self._forwards.items():
                layer.forward = forward
            yield
        finally:
            for layer, forward in originals.items():
                layer.forward = forward
