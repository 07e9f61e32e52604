"""A launch is checked against the kernel's signature, which CuPy would not do."""

import numpy as np
import pytest
from skboost_gpu.arguments import pack


@pytest.fixture
def device(device_type):
    with device_type() as opened:
        yield opened


def test_arguments_of_the_wrong_type_or_number_are_refused(device):
    pairs, floats = device.allocate({"pairs": (4, "Pair"), "floats": (8, "double")}, "").values()
    grids = pack("Grids", gradient=1.0, hessian=1.0)
    for arguments, name in [
        ((floats, 4, grids), "pairs"),
        ((np.zeros(4, pairs.dtype), 4, grids), "pairs"),
        ((pairs, 4.0, grids), "n_rows"),
        ((pairs, 4, pack("Pair", gradient=1, hessian=1)), "grids"),
    ]:
        with pytest.raises(TypeError, match=f"'{name}' of count_steps must be"):
            device.launch("count_steps", 1, *arguments)
    with pytest.raises(TypeError, match="takes 3 arguments; got 2"):
        device.launch("count_steps", 1, pairs, 4)
    with pytest.raises(ValueError, match="cannot run 2147483648 blocks"):
        device.launch("count_steps", 2**31, pairs, 4, grids)
    assert device.counts["launches"] == 0


def test_structs_need_all_their_fields_in_range():
    with pytest.raises(TypeError, match="Grids has the fields"):
        pack("Grids", gradient=1.0)
    with pytest.raises(OverflowError):
        pack("Groups", width=2**31, n_groups=1, n_shared_bins=1)


def test_uploads_must_fit_their_buffer(device):
    buffer = device.store([1, 2, 3], "double", "")
    for values in (np.zeros(3, np.float32), np.zeros(6)[::2]):
        with pytest.raises(TypeError, match="contiguous array"):
            device.upload(buffer, values)
    with pytest.raises(IndexError):
        device.upload(buffer, np.zeros(4))
    assert device.download(buffer).tolist() == [1, 2, 3]


def test_freed_memory_cannot_be_reached(device):
    buffer = device.store([1], "double", "")
    device.close()
    with pytest.raises(ValueError, match="closed"):
        device.download(buffer)
