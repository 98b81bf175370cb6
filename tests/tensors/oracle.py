"""What the statistics should be, from NumPy's floating-point arithmetic. Needs no PyTorch."""

import math

import numpy as np


def expected(array):
    with np.errstate(invalid="ignore"):
        values = np.asarray(array).astype(np.complex128 if np.iscomplexobj(array) else np.float64)
    if np.iscomplexobj(values):
        values = np.stack([values.real, values.imag])
    finite = np.abs(values[np.isfinite(values)])
    nonzero = finite[finite != 0]
    return (
        finite.min() if finite.size else math.nan,
        finite.max() if finite.size else math.nan,
        nonzero.min() if nonzero.size else math.nan,
        values.size,
        np.isnan(values).sum(),
        np.isposinf(values).sum(),
        np.isneginf(values).sum(),
        (values == 0).sum(),
    )


def assert_stats(found, array):
    np.testing.assert_equal(tuple(found), expected(array))


def every_pattern(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(1 << (8 * size), dtype=f"u{size}").view(dtype)


AWKWARD = np.array([[1.5, -240, 0, np.inf], [np.nan, -np.inf, 0.25, np.inf]])
