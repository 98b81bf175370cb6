"""firstfault.stats on NumPy arrays and plain buffers."""

import array
import ctypes
import functools
import os
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import firstfault
from tensors.oracle import AWKWARD, assert_stats, every_pattern

ml_dtypes = pytest.importorskip("ml_dtypes")

NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", NARROW)
def test_every_pattern_means_what_numpy_says(dtype):
    patterns = every_pattern(dtype)
    assert_stats(firstfault.stats(patterns), patterns)
    alone = np.array([firstfault.stats(patterns[i : i + 1]) for i in range(patterns.size)])
    with np.errstate(invalid="ignore"):
        values = patterns.astype(np.float64)
    size = np.where(np.isfinite(values), np.abs(values), np.nan)
    kinds = [np.isnan(values), np.isposinf(values), np.isneginf(values), values == 0]
    columns = [size, size, np.where(size == 0, np.nan, size), np.ones_like(size), *kinds]
    np.testing.assert_array_equal(alone, np.stack(columns, axis=1))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", ">f4", ">c16", "i1", "u4", "?"])
@given(data=st.data())
def test_any_view_of_any_values(dtype, data):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=12))
    whole = data.draw(arrays.arrays(dtype, shape))
    view = np.asarray(whole[data.draw(arrays.basic_indices(shape, allow_newaxis=True))])
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    assert_stats(firstfault.stats(view), view)


def test_the_fields_have_their_names():
    found = firstfault.stats(AWKWARD)
    assert (found.abs_min, found.abs_max, found.min_nonzero) == (0, 240, 0.25)
    assert (found.size, found.nans, found.pos_infs, found.neg_infs) == (8, 1, 2, 1)
    assert (found.zeros, found.nonfinite) == (1, 4)


def field_of_a_packed_record():
    records = np.zeros(3000, dtype=[("flag", "u1"), ("value", "f4")])
    records["value"] = np.arange(3000)
    return records["value"]


@pytest.mark.parametrize(
    "value",
    [
        np.empty((3, 0)),
        np.full(300, np.nan),
        np.frombuffer(b"x" + np.arange(999.0).tobytes(), offset=1),
        field_of_a_packed_record(),
        np.broadcast_to(AWKWARD, (5, 2, 4)),
        np.lib.stride_tricks.sliding_window_view(np.arange(900.0), 300),
        np.arange(200_000).astype(">f8"),
        AWKWARD.astype(ml_dtypes.bfloat16).T[::-1],
        AWKWARD.astype(ml_dtypes.float8_e4m3fnuz),
        np.arange(-8, 8).astype(ml_dtypes.int4),
        np.float16(-2),
        ml_dtypes.bfloat16(3),
        array.array("f", [1, -2]),
        array.array("i", [1, -2]),
        (ctypes.c_double * 2)(1, -2),
        [[1, 2.5]],
        -3.0,
    ],
    ids=lambda value: f"{type(value).__name__}-{getattr(value, 'dtype', '')}",
)
def test_unusual_arrays(value):
    assert_stats(firstfault.stats(value), value)


def test_masked_values_are_left_out():
    assert_stats(firstfault.stats(np.ma.masked_invalid(AWKWARD)), [1.5, -240, 0, 0.25])


def test_an_array_that_only_has_dlpack():
    class Foreign:
        def __init__(self, device):
            self.__dlpack__ = AWKWARD.T.__dlpack__
            self.__dlpack_device__ = lambda: (device, 0)

    assert_stats(firstfault.stats(Foreign(1)), AWKWARD)
    with pytest.raises(TypeError, match="Foreign on an accelerator"):
        firstfault.stats(Foreign(2))


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (None, "not NoneType"),
        ("1.0", "not str"),
        (b"abcd", "not bytes"),
        ({"loss": 1.0}, "not dict"),
        (object(), "dtype object"),
        (np.array(["1"]), "dtype <U1"),
        (np.array([None]), "dtype object"),
        (np.ones(2, "M8[s]"), "dtype datetime64"),
        (np.ones(2, np.longdouble), "dtype float128"),
    ],
)
def test_what_is_no_array_of_numbers_is_named(value, says):
    with pytest.raises(TypeError, match=says):
        firstfault.stats(value)


def test_a_thread_limit_must_be_positive():
    with pytest.raises(ValueError, match="max_threads must be at least 1, not 0"):
        firstfault.stats(AWKWARD, max_threads=0)


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16, ">f4", "i4"])
def test_a_large_array_is_not_copied(dtype):
    view = np.ones((2000, 4000), dtype)[:, ::2]
    tracemalloc.start()
    found = firstfault.stats(view)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.size == view.size
    assert peak < view.nbytes / 8


def threads_started_by(call):
    """Counts from Python, so it sees the kernel's threads only if the kernel has let the GIL go."""
    before, started = set(os.listdir("/proc/self/task")), set()
    caller = threading.Thread(target=call)
    caller.start()
    while caller.is_alive():
        started |= set(os.listdir("/proc/self/task"))
    return len(started - before - {str(caller.native_id)})


def test_threads_stay_within_the_limit_and_leave_the_gil(monkeypatch):
    overlapping = np.lib.stride_tricks.sliding_window_view(np.ones(1 << 16, "f4"), 1 << 14)
    measure = functools.partial(firstfault.stats, overlapping, max_threads=3)
    seen = (threads_started_by(measure) for _ in range(200))  # a busy machine may miss some
    assert next(count for count in seen if count >= 2) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_started_by(lambda: firstfault.stats(overlapping)) == 0


def test_threads_work_after_a_fork_and_no_framework_is_imported():
    script = """
import array, os, sys, firstfault
from firstfault import DebugUnderflowOverflow, DebugOption, detect_overflow, get_abs_min_max
values = array.array("f", [1, -2]) * 4_000_000
first = firstfault.stats(values, max_threads=4)
if os.fork() == 0:
    os._exit(firstfault.stats(values, max_threads=4) != first)
print(first.abs_max, os.wait()[1], sys.modules.keys() & {"torch", "numpy", "transformers"})
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert output == "2.0 0 set()\n"


def test_our_dlpack_declarations_match_the_real_header(root):
    include = Path(os.environ.get("FIRSTFAULT_ENVS", "/nonexistent"), "headers/include")
    if not (include / "dlpack/dlpack.h").exists():
        pytest.skip("needs dlpack.h in $FIRSTFAULT_ENVS/headers")
    tensor = {name: name for name in ("data", "ndim", "shape", "strides", "byte_offset")}
    tensor |= {name: f"device.{name}" for name in ("device_type", "device_id")}
    tensor |= {name: f"dtype.{name}" for name in ("code", "bits", "lanes")}
    api = {"major": "header.version.major", "describe": "dltensor_from_py_object_no_sync"}
    constants = {"MAJOR": "DLPACK_MAJOR_VERSION", "CPU": "kDLCPU", "CUDA_HOST": "kDLCUDAHost"}
    constants |= {"ROCM_HOST": "kDLROCMHost", "FLOAT": "kDLFloat", "BFLOAT": "kDLBfloat"}
    constants |= {"COMPLEX": "kDLComplex", "F8_E4M3FN": "kDLFloat8_e4m3fn"}
    constants |= {"F8_E5M2": "kDLFloat8_e5m2"}
    claims = [f"(int)DLPACK_{ours} == {theirs}" for ours, theirs in constants.items()]
    claims += ["sizeof(dlpack_tensor) == sizeof(DLTensor)", "!offsetof(DLManagedTensor, dl_tensor)"]
    for ours, theirs, fields in [
        ("dlpack_tensor", "DLTensor", tensor),
        ("dlpack_exchange_api", "DLPackExchangeAPI", api),
    ]:
        for a, b in fields.items():
            claims.append(f"offsetof({ours}, {a}) == offsetof({theirs}, {b})")
            claims.append(f"sizeof((({ours} *)0)->{a}) == sizeof((({theirs} *)0)->{b})")
    source = '#include <dlpack/dlpack.h>\n#include "tensors_dlpack.h"\n'
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", f"-I{include}", f"-I{root}/python/ext", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
