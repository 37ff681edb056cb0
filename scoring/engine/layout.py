"""A packed sequence's branches as tensors on the model's device."""

import numpy as np
import torch
from torch import Tensor

from scoring.engine.packing import Branch


def copy_to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy from pinned memory, which does not wait for the kernels that the GPU has queued."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class Layout:
    """What all the layers of one forward pass share."""

    def __init__(self, branches: list[Branch], device: torch.device) -> None:
        self.branches = branches
        self.query_counts = [branch.stop - branch.start for branch in branches]
        self.key_counts = [len(branch.path) for branch in branches]
        self.paths = copy_to_device(np.concatenate([branch.path for branch in branches]), device)
        # [2, branches + 1]: each branch's first row in the sequence, and its first index in `paths`.
        bounds = np.cumsum([[0, *self.query_counts], [0, *self.key_counts]], axis=1, dtype=np.int32)
        self.bounds = copy_to_device(bounds, device)
        self.call_count = 0
