"""Attention over [batch, heads, length, width] in f16, where BLOCK divides the length."""

import torch
import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def attend(
    q: tensor, k: tensor, v: tensor, out: tensor, length: int, WIDTH: constexpr, BLOCK: constexpr
) -> None:
    """A block of queries meets the keys a block at a time, and rescales its softmax as it goes."""
    head = tl.program_id(1) * length * WIDTH
    tile = tl.arange(0, BLOCK)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = head + tl.program_id(0) * BLOCK * WIDTH + tile
    queries = tl.load(q + own)
    largest = tl.full((BLOCK,), -float("inf"), tl.float32)
    total, mixed = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, length, BLOCK):
        others = head + start * WIDTH + tile
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * WIDTH**-0.5
        raised = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp(scores - raised[:, None]), tl.exp(largest - raised)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + others), mixed * decay[:, None])
        total, largest = total * decay + tl.sum(weights, 1), raised
    tl.store(out + own, (mixed / total[:, None]).to(tl.float16))


def flash(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, BLOCK: int) -> torch.Tensor:
    batch, heads, length, width = q.shape
    out = torch.empty_like(q)
    attend[(length // BLOCK, batch * heads)](q, k, v, out, length, width, BLOCK)
    return out


def sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


def reference(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    scores = q.float() @ k.float().mT / q.shape[-1] ** 0.5
    return (scores.softmax(-1) @ v.float()).half()
