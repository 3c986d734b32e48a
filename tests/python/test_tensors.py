"""The dtypes and kinds of tensors that the package takes."""

import numpy as np
import pytest

gb = pytest.importorskip("gbrun")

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
