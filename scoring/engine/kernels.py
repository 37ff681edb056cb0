# mypy: disable-error-code="import-untyped, untyped-decorator"
"""Triton kernels for CUDA: attention over a packed sequence, and the output layer's log-sum-exp.

Importing this module needs Triton, and launching a kernel needs a C compiler.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.runtime.errors import OutOfResources

from scoring.engine.layout import Layout

LOG2_E = tl.constexpr(1.4426950408889634)
MAX_VALUE_BLOCK = 256  # A wider accumulator does not fit in registers, so wider heads take several programs.


class Tile(NamedTuple):
    row_count: int
    column_count: int
    warp_count: int
    stage_count: int


# By padded head width, fastest on an H100 first. The later tiles need less shared memory.
SMALL_ATTENTION_TILES = (Tile(64, 32, 4, 2), Tile(32, 32, 4, 1), Tile(16, 16, 4, 1))
ATTENTION_TILES = {
    64: (Tile(128, 64, 4, 3),),
    128: (Tile(128, 64, 8, 3),),
    256: (Tile(128, 64, 8, 2),),
}
OUTPUT_TILES = (Tile(128, 256, 8, 3), Tile(128, 128, 4, 3), Tile(64, 64, 4, 2))


def compute_attention(
    query: Tensor,  # [rows, heads, width]
    key: Tensor,  # [rows, key heads, width]
    value: Tensor,  # [rows, key heads, value width]
    layout: Layout,
    scale: float,
    window: int | None,
    cap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """Return [rows, heads, value width]. Keys and values are read through `layout.paths`, with no copy."""
    query, key, value = (part if part.stride(2) == 1 else part.contiguous() for part in (query, key, value))
    row_count, head_count, width = query.shape
    _, key_head_count, value_width = value.shape
    group_size = head_count // key_head_count
    padded_width = max(triton.next_power_of_2(width), 16)
    value_block = min(max(triton.next_power_of_2(value_width), 16), MAX_VALUE_BLOCK)
    output = query.new_empty(row_count, head_count, value_width)

    def launch(tile: Tile) -> None:
        grid = (
            triton.cdiv(max(layout.query_counts) * group_size, tile.row_count),
            key_head_count * triton.cdiv(value_width, value_block),
            len(layout.branches),
        )
        _attention_kernel[grid](
            *(query, key, value, output, sinks),
            *(layout.paths.to(query.device), *layout.bounds.to(query.device)),
            *(*query.stride()[:2], *key.stride()[:2], *value.stride()[:2]),
            *(scale, cap or None, window),
            KEY_HEAD_COUNT=key_head_count,
            GROUP_SIZE=group_size,
            WIDTH=width,
            PADDED_WIDTH=padded_width,
            VALUE_WIDTH=value_width,
            VALUE_BLOCK=value_block,
            QUERY_BLOCK=tile.row_count,
            KEY_BLOCK=tile.column_count,
            num_warps=tile.warp_count,
            num_stages=tile.stage_count,
            enable_fp_fusion=True,
        )

    large_tiles = ATTENTION_TILES.get(padded_width, ()) if query.itemsize == 2 else ()
    _launch_first_fitting_tile(launch, (*large_tiles, *SMALL_ATTENTION_TILES), query)
    return output


def compute_logsumexp(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, scale: float, cap: float | None
) -> Tensor:
    """Return each row's log-sum-exp over the vocabulary, in float32. No logit is written to memory."""
    hidden = hidden.contiguous()
    weight = weight.contiguous()

    def launch(tile: Tile) -> Tensor:
        partial_sums = hidden.new_empty(
            triton.cdiv(len(weight), tile.column_count), len(hidden), dtype=torch.float32
        )
        _logsumexp_kernel[(triton.cdiv(len(hidden), tile.row_count) * len(partial_sums),)](
            *(hidden, weight, bias, partial_sums, len(hidden), float(scale), cap or None),
            VOCABULARY_SIZE=len(weight),
            WIDTH=weight.shape[1],
            ROW_BLOCK=tile.row_count,
            TOKEN_BLOCK=tile.column_count,
            WIDTH_BLOCK=64,
            GROUP_SIZE=16,
            num_warps=tile.warp_count,
            num_stages=tile.stage_count,
            enable_fp_fusion=True,
        )
        return partial_sums.logsumexp(0)

    return _launch_first_fitting_tile(launch, OUTPUT_TILES, hidden)


def _launch_first_fitting_tile[T](launch: Callable[[Tile], T], tiles: Sequence[Tile], tensor: Tensor) -> T:
    """Launch on `tensor`'s device, with the first tile that fits in its shared memory."""
    with torch.cuda.device_of(tensor):
        for tile in tiles[:-1]:
            try:
                return launch(tile)
            except OutOfResources:
                continue
        return launch(tiles[-1])


@triton.jit
def _apply_soft_cap(scores: tl.tensor, cap: float) -> tl.tensor:
    """Return cap * tanh(scores / cap). The hardware's tanh is exact to three digits only."""
    return cap - 2 * cap / (1 + tl.exp2(scores * (2 * LOG2_E / cap)))


@triton.jit
def _load_columns(pointers: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """Load `columns` of the rows at `pointers`, with zeros past WIDTH."""
    if tl.constexpr(WIDTH) % columns.shape[0]:
        return tl.load(pointers[:, None] + columns[None, :], mask=columns[None, :] < WIDTH, other=0.0)
    else:  # noqa: RET505 (Triton compiles the statements after a return too)
        return tl.load(pointers[:, None] + columns[None, :])


@triton.jit(do_not_specialize_on_alignment=["paths", "query_bounds", "key_bounds"])
def _attention_kernel(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    output: tl.tensor,
    sinks: tl.tensor | None,
    paths: tl.tensor,
    query_bounds: tl.tensor,
    key_bounds: tl.tensor,
    query_row_stride: int,
    query_head_stride: int,
    key_row_stride: int,
    key_head_stride: int,
    value_row_stride: int,
    value_head_stride: int,
    scale: float,
    cap: float | None,
    window: int | None,
    KEY_HEAD_COUNT: tl.constexpr,
    GROUP_SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    VALUE_BLOCK: tl.constexpr,
    QUERY_BLOCK: tl.constexpr,
    KEY_BLOCK: tl.constexpr,
) -> None:
    """Online softmax for one block of a branch's (token, head) pairs that share a key head."""
    branch = tl.program_id(2)
    first_row = tl.load(query_bounds + branch)
    query_count = tl.load(query_bounds + branch + 1) - first_row
    first_pair = tl.program_id(0) * QUERY_BLOCK
    if first_pair >= query_count * GROUP_SIZE:
        return
    path_start = tl.load(key_bounds + branch)
    key_count = tl.load(key_bounds + branch + 1) - path_start
    prefix_length = key_count - query_count
    key_head = (tl.program_id(1) % KEY_HEAD_COUNT).to(tl.int64)
    columns = tl.arange(0, PADDED_WIDTH)
    value_columns = tl.program_id(1) // KEY_HEAD_COUNT * VALUE_BLOCK + tl.arange(0, VALUE_BLOCK)

    # Indexes past the branch's end repeat its last token, so that loads need no mask.
    pairs = first_pair + tl.arange(0, QUERY_BLOCK)
    tokens = tl.minimum(pairs // GROUP_SIZE, query_count - 1)
    heads = key_head * GROUP_SIZE + pairs % GROUP_SIZE
    rows = (first_row + tokens).to(tl.int64)
    positions = prefix_length + tokens
    queries = _load_columns(query + rows * query_row_stride + heads * query_head_stride, columns, WIDTH)

    weighted_sum = tl.zeros([QUERY_BLOCK, VALUE_BLOCK], tl.float32)
    if sinks is None:
        # Finite, so that a block with no visible key gives weights of 0 and not NaN.
        maximum = tl.full([QUERY_BLOCK], -1e30, tl.float32)
        denominator = tl.zeros([QUERY_BLOCK], tl.float32)
    else:
        # A sink is one more score in the softmax, with a value of zero.
        maximum = tl.load(sinks + heads).to(tl.float32) * LOG2_E
        denominator = tl.full([QUERY_BLOCK], 1, tl.float32)

    first_position = prefix_length + first_pair // GROUP_SIZE
    key_stop = tl.minimum(prefix_length + (first_pair + QUERY_BLOCK - 1) // GROUP_SIZE + 1, key_count)
    if window is None:
        masked_start = (first_position + 1) // KEY_BLOCK * KEY_BLOCK
    else:
        masked_start = tl.maximum(first_position - window + 1, 0)

    # Two loops: over the keys that every query of the block sees, then over those that need a mask.
    for is_masked in tl.static_range(0 if window is None else 1, 2):
        for start in range(
            masked_start if is_masked else 0, key_stop if is_masked else masked_start, KEY_BLOCK
        ):
            key_positions = start + tl.arange(0, KEY_BLOCK)
            key_rows = tl.load(paths + path_start + tl.minimum(key_positions, key_count - 1))
            keys = _load_columns(key + key_head * key_head_stride + key_rows * key_row_stride, columns, WIDTH)
            scores = tl.dot(queries, tl.trans(keys), input_precision="tf32x3")
            if cap is None:
                scores *= scale * LOG2_E
            else:
                scores = _apply_soft_cap(scores * scale, cap) * LOG2_E
            if is_masked:
                distances = positions[:, None] - key_positions[None, :]
                is_visible = distances >= 0
                if window is not None:
                    is_visible &= distances < window
                scores = tl.where(is_visible, scores, float("-inf"))
            new_maximum = tl.maximum(maximum, tl.max(scores, 1))
            weights = tl.exp2(scores - new_maximum[:, None])
            correction = tl.exp2(maximum - new_maximum)
            maximum = new_maximum
            denominator = denominator * correction + tl.sum(weights, 1)
            values = _load_columns(
                value + key_head * value_head_stride + key_rows * value_row_stride, value_columns, VALUE_WIDTH
            )
            weighted_sum = tl.dot(
                weights.to(values.dtype), values, weighted_sum * correction[:, None], input_precision="tf32x3"
            )

    offsets = (rows * (KEY_HEAD_COUNT * GROUP_SIZE) + heads) * VALUE_WIDTH
    tl.store(
        output + offsets[:, None] + value_columns[None, :],
        (weighted_sum / denominator[:, None]).to(output.dtype.element_ty),
        mask=(pairs < query_count * GROUP_SIZE)[:, None] & (value_columns < VALUE_WIDTH)[None, :],
    )


@triton.jit(do_not_specialize=["row_count"])
def _logsumexp_kernel(
    hidden: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor | None,
    partial_sums: tl.tensor,
    row_count: int,
    scale: float,
    cap: float | None,
    VOCABULARY_SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
    TOKEN_BLOCK: tl.constexpr,
    WIDTH_BLOCK: tl.constexpr,
    GROUP_SIZE: tl.constexpr,
) -> None:
    """One tile of hidden @ weight.T, reduced to a log-sum-exp a row."""
    # Consecutive programs cover GROUP_SIZE row blocks, whose hidden states then stay in the L2 cache.
    programs_per_group = GROUP_SIZE * tl.cdiv(VOCABULARY_SIZE, TOKEN_BLOCK)
    first_block = tl.program_id(0) // programs_per_group * GROUP_SIZE
    block_count = tl.minimum(tl.cdiv(row_count, ROW_BLOCK) - first_block, GROUP_SIZE)
    index = tl.program_id(0) % programs_per_group
    token_block = index // block_count
    rows = (first_block + index % block_count) * ROW_BLOCK + tl.arange(0, ROW_BLOCK)
    tokens = token_block * TOKEN_BLOCK + tl.arange(0, TOKEN_BLOCK)
    valid_tokens = tl.minimum(tokens, VOCABULARY_SIZE - 1)
    hidden_rows = hidden + tl.minimum(rows, row_count - 1).to(tl.int64) * WIDTH
    weight_rows = weight + valid_tokens.to(tl.int64) * WIDTH

    logits = tl.zeros([ROW_BLOCK, TOKEN_BLOCK], tl.float32)
    for start in range(0, WIDTH, WIDTH_BLOCK):
        columns = start + tl.arange(0, WIDTH_BLOCK)
        weights = _load_columns(weight_rows, columns, WIDTH)
        logits = tl.dot(_load_columns(hidden_rows, columns, WIDTH), tl.trans(weights), logits)
    if bias is not None:
        logits += tl.load(bias + valid_tokens).to(tl.float32)[None, :]
    logits *= scale
    if cap is not None:
        logits = _apply_soft_cap(logits, cap)
    if VOCABULARY_SIZE % TOKEN_BLOCK:
        logits = tl.where(tokens[None, :] < VOCABULARY_SIZE, logits, float("-inf"))
    maximum = tl.max(logits, 1)
    total = maximum + tl.log(tl.sum(tl.exp(logits - maximum[:, None]), 1))
    tl.store(partial_sums + token_block * row_count + rows, total, mask=rows < row_count)
