"""The dtypes and kinds of tensors that the package takes."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

gb = pytest.importorskip("gbrun")
_dlpack, _reach = pytest.importorskip("gbrun._dlpack"), pytest.importorskip("gbrun._reach")

QUICK = {"target_samples": 12}


def test_a_complex_result_with_a_wider_reference() -> None:
    x = np.random.default_rng(1).standard_normal((16, 512)).view(complex).astype("c8")
    returns = {"ref": np.fft.fft(x.astype("c16")), "dtype": np.complex64}
    assert gb.measure(lambda: np.fft.fft(x).astype("c8"), returns=returns, **QUICK).proved
    with pytest.raises(gb.WrongAnswer, match="conjugated"):
        gb.measure(lambda: np.fft.fft(x).astype("c8").conj(), returns=returns, **QUICK)


def test_a_constant_complex_result_is_no_replay() -> None:
    x = np.random.default_rng(1).standard_normal(4096)
    assert gb.measure(lambda: 0 * x**2 + 1j, returns=np.full(4096, 1j), **QUICK).proved


def test_strides_of_half_an_element_are_refused() -> None:
    field = np.ones(4, [("z", "c8"), ("pad", "f4")])["z"]
    with pytest.raises(TypeError, match="strides of"):
        gb.measure(lambda: field.copy(), returns=field, **QUICK)


def test_a_conjugate_bit_is_refused() -> None:
    torch = pytest.importorskip("torch")
    x = torch.randn(64, dtype=torch.complex64)
    with pytest.raises(TypeError, match="resolve_conj"):
        gb.measure(lambda: x.clone(), returns=x.conj(), **QUICK)


def test_packed_values_with_a_wider_reference() -> None:
    torch = pytest.importorskip("torch")
    codes = torch.randint(0, 16, (32, 64), dtype=torch.uint8)
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    returns = {"ref": torch.cat([values, -values])[codes.long()], "dtype": torch.float4_e2m1fn_x2}

    def packed(first: int) -> object:
        return (codes[:, first::2] | codes[:, 1 - first :: 2] << 4).view(torch.float4_e2m1fn_x2)

    assert gb.measure(lambda: packed(0), returns=returns, **QUICK).proved
    with pytest.raises(gb.WrongAnswer, match="half"):
        gb.measure(lambda: packed(1), returns=returns, **QUICK)


class Described:
    def __init__(self, **fields: object) -> None:
        self.fields = {"data": (4096, False), "shape": (2, 3), "typestr": "<c8", **fields}

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return self.fields


@pytest.fixture
def waits(monkeypatch: pytest.MonkeyPatch) -> list[int]:
    """Stands in for the driver, with all memory on GPU 1. Gives the streams that were waited for."""
    streams: list[int] = []
    monkeypatch.setattr("gbrun._pointers.gpu_of", lambda address: 1)
    monkeypatch.setattr("gbrun._pointers.wait_for", streams.append)
    return streams


def test_a_cuda_array_interface_is_read(waits: list[int]) -> None:
    array = Described(stream=7)
    assert _dlpack.is_tensor(array) and not _dlpack.is_tensor(Described)
    assert _dlpack.read(array, on_its_stream=True)[:5] == (4096, "complex64", (2, 3), (3, 1), 1)
    assert waits == []
    assert _dlpack.read(array).owner is array and waits == [7]
    assert _dlpack.read(Described(strides=(8, 16))).strides == (1, 2)


@pytest.mark.parametrize(
    "fields,says", [({"typestr": ">f4"}, ">f4"), ({"typestr": "|V2"}, "V2"), ({"mask": 1}, "mask")]
)
def test_an_interface_that_cannot_be_read(fields: dict[str, object], says: str) -> None:
    with pytest.raises(TypeError, match=says):
        _dlpack.read(Described(**fields))


def test_an_interface_is_found_and_watched(waits: list[int]) -> None:
    fields = Described().fields
    array = SimpleNamespace(__cuda_array_interface__=fields)
    [found] = _reach.tensors_of([lambda: array])
    assert found.tensor.name == "array" and not found.has_moved()
    fields["data"] = (8192, False)
    assert found.has_moved()


@pytest.mark.gpu
def test_an_interface_on_the_gpu() -> None:
    torch = pytest.importorskip("torch")
    x = torch.randn(4096, dtype=torch.complex64, device="cuda")

    def described(tensor: Any) -> Described:
        return Described(**{**tensor.__cuda_array_interface__, "stream": 1}, owner=tensor)

    r = gb.measure(lambda: described(2 * x), returns=described(2 * x), inputs=[described(x)])
    assert r.proved and r.mode != "host"
