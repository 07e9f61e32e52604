"""NVRTC, which needs no GPU, compiles the source as CuPy would."""

import functools
import re
import sys

import pytest
from skboost_gpu import source
from skboost_gpu.device import BLOCK_THREADS

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="NVRTC does not exist for macOS.")

ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]
REGISTERS_PER_BLOCK = 65_536


@functools.cache
def compile_for(architecture):
    """Return the compiler's log and the PTX."""
    from cuda.bindings import nvrtc

    def fetch(get_size, get_text):
        text = b" " * get_size(program)[1]
        get_text(program, text)
        return text.decode()

    added_by_cupy = "-ftz=true", "--device-as-default-execution-space"
    options = [
        *source.COMPILE_OPTIONS,
        *added_by_cupy,
        f"-arch={architecture}",
        "--ptxas-options=-v",
    ]
    _, program = nvrtc.nvrtcCreateProgram(source.SOURCE.encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
    log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    return log, fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kernel_compiles_and_its_blocks_fit_in_registers(architecture):
    log, _ = compile_for(architecture)
    assert "warning" not in log
    registers = dict(re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", log, re.DOTALL))
    assert registers.keys() == source.SIGNATURES.keys()
    for kernel, count in registers.items():
        is_large = kernel.startswith("build_histograms")
        n_threads = source.CONSTANTS["HISTOGRAM_THREADS"] if is_large else BLOCK_THREADS
        assert int(count) * n_threads <= REGISTERS_PER_BLOCK, kernel
    # Static shared memory would come out of the histograms' share, which is all there is.
    assert "smem" not in log


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_arithmetic_rounds_as_on_the_cpu(architecture):
    _, ptx = compile_for(architecture)
    assert "mul.rn.f64" in ptx
    # Without a rounding mode, the assembler may still fuse two operations.
    assert not re.findall(r"\b(?:fma|mad)\S*\.f64|\b(?:add|sub|mul)\.f64|\S+\.f32|\S+\.ftz\S*", ptx)


def test_shared_histograms_use_native_atomics():
    _, ptx = compile_for("sm_90")
    assert set(re.findall(r"\b(?:atom|red)\.shared\.(\S+)", ptx)) == {"add.u32"}


def test_python_lays_out_arguments_as_nvrtc_does():
    _, ptx = compile_for("sm_90")
    for kernel, parameters in source.SIGNATURES.items():
        declared = re.findall(rf"\.[busf](\d+) [^\n]*?\b{kernel}_param_\d+(?:\[(\d+)\])?[,\n]", ptx)
        sizes = [int(bits) // 8 * int(count or 1) for bits, count in declared]
        assert sizes == [8 if each.is_pointer else each.dtype.itemsize for each in parameters]
