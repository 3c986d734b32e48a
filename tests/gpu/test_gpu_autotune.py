"""gbrun.autotune on a GPU, where kernels are compiled in children."""

import warnings

import pytest

pytestmark = pytest.mark.gpu
gb = pytest.importorskip("gbrun")
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
mm = pytest.importorskip("triton_matmul")
tl = triton.language


@pytest.fixture(autouse=True)
def no_other_warning():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "gbrun: ")
        yield


@triton.jit
def column_sums(x, sums, rows, ROWS: tl.constexpr, STEP: tl.constexpr):
    """It is wrong, and faster, unless STEP is 1."""
    row = tl.program_id(0) * ROWS + STEP * tl.arange(0, ROWS // STEP)
    block = tl.load(x + row[:, None] * 64 + tl.arange(0, 64)[None, :], row[:, None] < rows, 0)
    tl.atomic_add(sums + tl.arange(0, 64), tl.sum(block, 0))


@triton.jit
def double_tiles(source, target, n, BLOCK: tl.constexpr):
    at = [tl.program_id(0) * BLOCK, 0]
    target.store(at, 2 * source.load(at))


@pytest.mark.parametrize("reference", [None, lambda a, b: a @ b])
def test_a_matmul_is_tuned_once_and_what_does_not_fit_is_skipped(reference):
    unfit = [
        triton.Config({"BM": 64, "BN": 64, "BK": 8}),
        triton.Config({"BM": 128, "BN": 128, "BK": 256}, num_warps=8, num_stages=4),
    ]
    a, b, c = (torch.randn(1024, 1024, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    for is_first in (True, False):
        kernel = gb.autotune(unfit + mm.CONFIGS[::11], ["n"], reference=reference)(mm.matmul)
        kernel[mm.grid](a, b, c, 1024)
        assert set(kernel.skipped) == set(unfit) and not kernel.wrong
        assert hasattr(kernel, "bench_time") == is_first
        torch.testing.assert_close(c.float(), a.float() @ b.float(), rtol=0.01, atol=0.1)


@pytest.mark.parametrize("reference", [None, lambda x, sums: sums + x.sum(0)])
def test_the_fastest_loses_if_it_is_wrong_and_atomics_add_once(reference):
    configs = [
        triton.Config({"ROWS": r, "STEP": s}) for r, s in [(256, 8), (32, 1), (64, 1), (128, 1)]
    ]
    x, sums = torch.rand(2**16, 64, device="cuda"), torch.ones(64, device="cuda")
    kernel = gb.autotune(configs, ["rows"], reference=reference)(column_sums)
    with pytest.warns(UserWarning, match="wrong configurations, 1 of 4"):
        kernel[lambda meta: (len(x) // meta["ROWS"],)](x, sums, len(x))
    assert list(kernel.wrong) == configs[:1] and kernel.best_config != configs[0]
    torch.testing.assert_close(sums, 1 + x.sum(0), rtol=1e-4, atol=0)


def test_a_hook_sets_the_blocks_of_descriptors():
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("the card has no TMA")
    from triton.tools.tensor_descriptor import TensorDescriptor

    def set_blocks(named):
        named["source"].block_shape = named["target"].block_shape = [named["BLOCK"], 64]

    x = torch.randn(4096, 64, device="cuda")
    out = 2 * x
    configs = [triton.Config({"BLOCK": block}, pre_hook=set_blocks) for block in (16, 32, 64, 128)]
    kernel = gb.autotune(configs, ["n"], budget=3, reference=lambda source: 2 * source)(
        double_tiles
    )
    descriptors = [TensorDescriptor.from_tensor(each, [8, 64]) for each in (x, out)]
    kernel[lambda meta: (len(x) // meta["BLOCK"],)](*descriptors, len(x))
    assert len(kernel.configs_timings) == 3 and not kernel.wrong and torch.equal(out, 2 * x)


def test_a_kernel_has_its_grid_block_and_occupancy():
    x, sums = torch.rand(320, 64, device="cuda"), torch.zeros(64, device="cuda")
    [kernel] = gb.measure(lambda: column_sums[(10,)](x, sums, 320, 32, 1, num_warps=2)).kernels
    assert (kernel.grid, kernel.block) == ((10, 1, 1), (64, 1, 1)) and 0 < kernel.occupancy <= 1


def test_an_empty_grid_is_no_error():
    empty = torch.empty(0, device="cuda")
    kernel = gb.autotune([triton.Config({"ROWS": r, "STEP": 1}) for r in (32, 64)], ["rows"])
    with pytest.warns(UserWarning, match="not proved"):
        kernel(column_sums)[(0,)](empty, torch.ones(64, device="cuda"), 0)
