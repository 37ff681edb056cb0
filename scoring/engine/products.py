"""Matrix products by the fastest library at hand, and the memory that they write to.

On x86, torch sends float32 products to MKL, which runs at under half of oneDNN's rate on AMD processors.
"""

import ctypes
import platform
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

ONEDNN = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
# Families known to reach their projections only by calling them, whose weights can therefore be laid out
# afresh for oneDNN. That makes a product a tenth faster.
PREPACKED = {"gemma2", "gemma4_text", "gpt2", "gpt_oss", "llama", "mistral", "phi", "phi3", "qwen2", "qwen3"}
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def on_onednn(tensor: Tensor) -> bool:
    return ONEDNN and tensor.is_cpu and tensor.dtype == torch.float32


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ weight.T + bias by oneDNN."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return result


def float32_product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """rows @ weight.T + bias, never rounded to the model's dtype."""
    if on_onednn(weight):
        return product(rows, weight, bias)
    if weight.is_cuda and weight.dtype != torch.float32 and torch.cuda.get_device_capability() >= (8, 0):
        result = torch.mm(rows, weight.T, out_dtype=torch.float32)
    else:
        result = rows.float() @ weight.float().T
    return result if bias is None else result.add_(bias)


def use_onednn(model: PreTrainedModel) -> None:
    """Send a float32 CPU model's projections through oneDNN."""
    prepack = model.config.get_text_config().model_type in PREPACKED
    for module in model.get_decoder().modules():
        if type(module) in (nn.Linear, Conv1D) and module is not model.get_output_embeddings():
            weight = module.get_parameter("weight").detach()
            weight = weight.T if type(module) is Conv1D else weight
            if prepack:
                weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 2048)
                del module.weight
            module.forward = partial(product, weight=weight, bias=cast(Tensor | None, module.bias))


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and the next layer then faults every page back in."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_MAX, 0)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2**30)


def release_freed_memory() -> None:
    """So that what the last model held counts as free when the next is sized."""
    torch.cuda.empty_cache()
    if GLIBC:
        GLIBC.malloc_trim(0)
