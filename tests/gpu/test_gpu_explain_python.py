"""gbrun.explain on Triton's kernels and PyTorch's, in graphs and in long calls."""

import sys

import pytest

pytestmark = pytest.mark.gpu


@pytest.fixture
def x(torch):
    return torch.randn(4096, 4096, device="cuda")


def first_for_a_kernel(explanation):
    assert "lacks" not in explanation, explanation["lacks"]
    finding = next(each for each in explanation["findings"] if "kernel" in each)
    return finding, explanation["kernels"][finding["kernel"]]


@pytest.mark.parametrize(
    ("blocks", "warps", "stages", "cause", "remedy"),
    [
        ((128, 256, 64), 8, 1, "loads do not overlap arithmetic", "num_stages"),
        ((32, 32, 32), 4, 3, "too little reuse", "larger block sizes"),
    ],
)
def test_tritons_lines_and_terms(gb, torch, x, blocks, warps, stages, cause, remedy):
    triton_matmul = pytest.importorskip("triton_matmul")
    a, b, c = x.half(), x.half(), x.half()
    launch = triton_matmul.matmul[triton_matmul.grid]
    result = gb.explain(lambda: launch(a, b, c, 4096, *blocks, num_warps=warps, num_stages=stages))
    finding, _ = first_for_a_kernel(result.explanation)
    assert finding["cause"] == cause and remedy in finding["remedy"], result
    assert "tl.load(" in finding["lines"][0]["text"] and "triton_matmul.py:" in str(result)


def test_an_operator_is_named_with_its_shapes_and_line(gb, x):
    result, line = gb.explain(lambda: x.t().contiguous()), sys._getframe().f_lineno
    finding, kernel = first_for_a_kernel(result.explanation)
    assert finding["cause"] == "uncoalesced access" and "LDG" in finding["lines"][0]["text"]
    place = f"test_gpu_explain_python.py:{line}"
    assert kernel["launched_by"] == f"aten::clone(float32[4096, 4096] strides (1, 4096)) at {place}"


GRAPH = """import gbrun, torch
def graph_of_three():
    x, graph = torch.randn(4096, 4096, device="cuda"), torch.cuda.CUDAGraph()
    half = x.half()
    half @ half
    with torch.cuda.graph(graph):
        graph.kept = x, half, x * 2, x.t().contiguous(), half @ half
    return graph
"""


def test_a_graph_is_explained_by_its_kernels(gpu, torch):
    bench = "@gbrun.bench()\ndef b(): gbrun.measure(graph_of_three().replay)"
    [case] = gpu.cases("explain", gpu.write("b.py", GRAPH + bench))
    explanation = case["measurements"][0]["explanation"]
    finding, _ = first_for_a_kernel(explanation)
    assert finding["cause"] == "uncoalesced access" and finding["lines"]
    assert [kernel.get("bound") for kernel in explanation["kernels"]].count("limit") == 2


def test_the_package_counts_the_kernels_of_a_graph(gb, torch):
    names = {}
    exec(GRAPH, names)
    kernels = gb.explain(names["graph_of_three"]().replay).explanation["kernels"]
    assert sum(kernel.get("counters", {}).get("dram_pct", 0) > 5 for kernel in kernels) == 3


def test_the_last_of_many_launches_is_explained(gb, torch, x):
    counter = torch.zeros(64, device="cuda")

    def call():
        for _ in range(600):
            counter.add_(1)
        return x.t().contiguous()

    result = gb.explain(call)
    finding, kernel = first_for_a_kernel(result.explanation)
    assert finding["cause"] == "uncoalesced access" and kernel["counters"]["dram_pct"] > 5, result


def test_a_script_measures_on_after_each_explanation(gpu, torch):
    script = """import gbrun, torch
@gbrun.bench(axes={"n": [1, 2, 3]})
def b(n):
    x = torch.randn(4096, 4096, device="cuda")
    gbrun.explain(lambda: x.t().contiguous())
    gbrun.explain(lambda: [x.neg, x.abs, x.relu][n - 1]())
"""
    for case in gpu.cases(gpu.write("b.py", script)):
        slow, quick = (m["explanation"]["kernels"][0] for m in case["measurements"])
        assert slow["totals"]["wasted_sectors"] and quick["lines"] and quick["bound"] == "limit"
