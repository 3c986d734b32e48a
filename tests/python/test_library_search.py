"""The engine's search over a list of candidates, which gbrun.autotune's budget uses."""

import array
import itertools

import pytest

engine = pytest.importorskip("gbrun._engine")


def tried(points, cost, budget, most):
    values, costs = array.array("d", itertools.chain(*points)).tobytes(), {}
    while len(costs) < budget:
        told = tuple(map(costs.get, range(len(points))))
        chosen = memoryview(engine.search(values, told, budget, most)).cast("N").tolist()
        if not chosen:
            break
        assert len(set(chosen) - set(costs)) == len(chosen) <= most
        costs |= {i: cost(*points[i]) for i in chosen}
    return [points[i] for i in costs]


def test_it_finds_the_best_among_failures():
    def cost(a, b):
        return float("nan") if a > 25 else (a - 7) ** 2 + (b - 20) ** 2

    points = [(a, b) for a in range(30) for b in range(30) if a != b]
    assert (7, 20) in tried(points, cost, 60, 4)


@pytest.mark.parametrize("points", [[(1, 2)] * 5, [(i,) * 40 for i in range(4)], [(), ()], []])
def test_it_reaches_candidates_that_are_alike_or_few_in_a_vast_space(points):
    assert sorted(tried(points, lambda *point: sum(point), 9, 2)) == points
