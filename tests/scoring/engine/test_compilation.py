"""Decoder layers are captured whole, and once for all lengths. The GPU tests run the generated code."""

from functools import partial

import pytest
import torch

from scoring.engine import load, products, unload
from scoring.engine.compilation import CompiledLayers
from scoring.logit_types import LogitSettings
from tests.fixtures.models import save_model, tiny_config
from tests.scoring.engine.examples import SET, gap_to_reference


def record_graph(graphs, graph, inputs, **options):
    graphs.append(graph)
    return graph


@pytest.mark.parametrize(
    ("family", "changes", "graph_count"),
    [("llama", {}, 1), ("gemma2", {"head_dim": 8, "sliding_window": 12}, 2)],
)
def test_compiled_layers_share_graphs(family, changes, graph_count, tmp_path, monkeypatch):
    graphs = []
    monkeypatch.setattr(products, "ONEDNN", False)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=partial(record_graph, graphs)))
    model = save_model(tmp_path, tiny_config(family, num_hidden_layers=4, **changes))
    reader = load(LogitSettings(model=model, dtype="float32")).engine.reader
    reader.compiled_layers = CompiledLayers(reader.model.get_decoder())
    assert gap_to_reference(model) < 1e-4
    assert gap_to_reference(model, SET.model_copy(update={"question": "Why?"})) < 1e-4
    assert len(graphs) == graph_count
    unload()
