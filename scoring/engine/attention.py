"""Attention over a packed sequence, registered with transformers: each row sees only its own prompt."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.attention.varlen import varlen_attn
from transformers import AttentionInterface, AttentionMaskInterface

from scoring.engine.layout import Layout
from scoring.engine.products import on_onednn, product

NAME = "goldpack_packed"
CPU_BLOCK, GPU_BLOCK = 192, 1024  # query rows whose scores exist at once

# (query, key, value, layout, scale, window, cap, sinks), the first three as [rows, heads, width].
Kernel = Callable[[Tensor, Tensor, Tensor, Layout, float, int | None, float | None, Tensor | None], Tensor]

# Not an argument of the layers, because torch.compile would specialise their graphs on each layout.
_current_pass: ContextVar[tuple[Layout, Kernel]] = ContextVar("current_pass")


class Unsupported(Exception):
    """The model does something that packing would not reproduce."""


@dataclass(frozen=True)
class Causal:
    """Stands in for a mask: a row sees itself and earlier rows, `window` of them in all if that is set."""

    window: int | None

    def __getitem__(self, rows: object) -> Self:
        """Gemma 4 slices its masks to the rows that it keeps, and here it keeps them all."""
        return self


@contextmanager
def use_layout(layout: Layout, kernel: Kernel) -> Iterator[None]:
    token = _current_pass.set((layout, kernel))
    try:
        yield
    finally:
        _current_pass.reset(token)


def describe_mask(
    mask_function: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor],
    local_size: int | None = None,
    **_: object,
) -> Causal | None:
    """Read the window from the model's own mask, at positions further out than any self-check could run."""
    reach = local_size or 2**20
    positions = torch.tensor([0, 1, 2, reach - 1, reach, reach + 1, 2 * reach, 2 * reach + 1])
    distance = positions[:, None] - positions
    expected = (distance >= 0) & (distance < (local_size or math.inf))
    first = torch.tensor(0)
    found = mask_function(first, first, positions[:, None], positions)
    return Causal(local_size) if torch.equal(found.cpu(), expected) else None


def attend(
    module: nn.Module,
    query: Tensor,  # [1, heads, rows, width]
    key: Tensor,  # [1, key heads, rows, width]
    value: Tensor,
    attention_mask: object,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_ids: Tensor | None = None,
    **others: object,
) -> tuple[Tensor, None]:
    if not isinstance(attention_mask, Causal) or any(isinstance(other, Tensor) for other in others.values()):
        raise Unsupported("its attention takes a mask or bias of its own")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    output = _call_kernel(query, key, value, scale, attention_mask.window, softcap, s_aux)
    return output[None], None  # [1, rows, heads, width]


@torch.library.custom_op("goldpack::packed_attention", mutates_args=())
def _call_kernel(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
    window: int | None,
    cap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """An operator, so that torch.compile calls it without tracing it."""
    layout, kernel = _current_pass.get()
    layout.call_count += 1
    if window and window >= max(layout.key_counts):
        window = None
    return kernel(query, key, value, layout, scale, window, cap, sinks)


@_call_kernel.register_fake
def _allocate_output(query: Tensor, key: Tensor, value: Tensor, *options: object) -> Tensor:
    return query.new_empty(*query.shape[:2], value.shape[2])


def compute_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    layout: Layout,
    scale: float,
    window: int | None,
    cap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """The kernel that needs no compiler: torch's FlashAttention where it applies, else plain products."""
    query, key, value = (part.transpose(0, 1) for part in (query, key, value))
    if cap is None and sinks is None and can_fuse(query[None], key[None], value[None]):
        return _fused(query, key, value, layout, scale, window)
    return _in_blocks(query, key, value, layout, scale, window, cap, sinks)


def can_fuse(query: Tensor, key: Tensor, value: Tensor) -> bool:
    if not query.is_cuda or query.shape[-1] % 8:
        return False
    call = torch.backends.cuda.SDPAParams(query, key, value, None, 0.0, True, True)
    return torch.backends.cuda.can_use_flash_attention(call)


def _fused(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, scale: float, window: int | None
) -> Tensor:
    """One FlashAttention call. Its causal mask aligns a branch's last query with its last key."""
    paths, bounds = layout.paths.to(query.device), layout.bounds.to(query.device)
    output = varlen_attn(
        query.transpose(0, 1).contiguous(),
        key.transpose(0, 1).index_select(0, paths),
        value.transpose(0, 1).index_select(0, paths),
        bounds[0],
        bounds[1],
        max(layout.query_counts),
        max(layout.key_counts),
        scale=scale,
        window_size=(window - 1 if window else -1, 0),
        enable_gqa=True,
    )
    assert isinstance(output, Tensor)
    return output


def _in_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    layout: Layout,
    scale: float,
    window: int | None,
    cap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """Plain products on a block of rows at a time, which serves every device, dtype, soft cap and sink."""
    heads, rows, _ = query.shape
    key_heads = len(key)
    group = heads // key_heads
    block = CPU_BLOCK if query.is_cpu else GPU_BLOCK
    # The heads that share a key head become rows of one product: [key heads, rows, group, width].
    grouped = query.new_empty(key_heads, rows, group, query.shape[-1])
    torch.mul(query.unflatten(0, (key_heads, group)).transpose(1, 2), scale, out=grouped)
    key, value = key.contiguous(), value.contiguous()
    output = query.new_empty(rows, key_heads, group, value.shape[-1])
    future = query.new_full((block, block), -math.inf).triu(1)[:, None]
    forgotten = query.new_full((block, block), -math.inf).tril(-1)[:, None]
    paths = layout.paths.to(query.device).split(layout.key_counts)
    for branch, path in zip(layout.branches, paths, strict=True):
        keys, values = key.index_select(1, path), value.index_select(1, path)
        for start, stop in _evenly(branch.start, branch.stop, block):
            size, last = stop - start, len(path) - (branch.stop - stop)
            oldest = last - size + 1 - (window or last)  # the first position that the block's first row sees
            seen = slice(max(oldest, 0), last)
            for head in range(key_heads) if on_onednn(query) else [slice(None)]:
                scores = _times(grouped[head, start:stop], keys[head, seen])  # [..., size, group, keys]
                if cap:
                    scores.div_(cap).tanh_().mul_(cap)
                scores[..., -size:] += future[:size, :, :size]
                if window and oldest + size > 0:
                    edge = forgotten[:size, :, max(-oldest, 0) : size]
                    scores[..., : edge.shape[-1]] += edge
                weights = scores.softmax(-1)
                if sinks is not None:
                    # A sink takes its share of the softmax and adds nothing to the result.
                    sink = sinks.view(key_heads, 1, group, 1)[head]
                    weights *= (scores.float().logsumexp(-1, keepdim=True) - sink).sigmoid()
                output.transpose(0, 1)[head, start:stop] = _times(weights, values[head, seen].mT)
    return output.flatten(1, 2)


def _times(rows: Tensor, weight: Tensor) -> Tensor:
    if on_onednn(rows):
        return product(rows, weight)
    return (rows.flatten(1, 2) @ weight.mT).view(*rows.shape[:3], -1)


def _evenly(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    parts = math.ceil((stop - start) / most)
    return list(pairwise(start + (stop - start) * part // parts for part in range(parts + 1)))


AttentionInterface.register(NAME, attend)
AttentionMaskInterface.register(NAME, describe_mask)
