"""The softmax of each row, in Triton and in PyTorch."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x: tl.tensor, out: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    place, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + place, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + place, powers / tl.sum(powers, 0), mask=inside)


def with_triton(x: torch.Tensor, warps: int = 4) -> torch.Tensor:
    rows, columns = x.shape
    out = torch.empty_like(x)
    softmax_rows[(rows,)](x, out, columns, triton.next_power_of_2(columns), num_warps=warps)
    return out


def with_torch(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


def reference(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x.double(), -1).float()
