#!/usr/bin/env bash
# Checks gpu_hist on a machine with an NVIDIA GPU.
#
#   check_on_gpu.sh                          all three parts
#   check_on_gpu.sh tests [pytest options]
#   check_on_gpu.sh sanitizer [pytest options]
#   check_on_gpu.sh benchmark [options of benchmarks/fit.py]
#
# It installs what it needs in .venv-gpu. To use an environment that has it all, set PYTHON.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
    echo "$1" >&2
    exit 1
}

install() {
    PYTHON=.venv-gpu/bin/python
    [[ -e .venv-gpu/installed ]] && return
    local cuda
    cuda=$(nvidia-smi | sed -nE 's/.*CUDA[A-Za-z ]* Version: *([0-9]+)\..*/\1/p' | head -1)
    ((${cuda:-0} >= 12)) || fail "gpu_hist needs a driver for CUDA 12 or later."
    ((cuda <= 13)) || cuda=13
    python3 -m venv .venv-gpu
    $PYTHON -m pip install --quiet --editable . --editable "plugins/gpu[cuda$cuda]" pytest \
        "cuda-bindings==$cuda.*"
    # The package for CUDA 12 has no program that can be run, so there the toolkit must provide it.
    ((cuda == 12)) || $PYTHON -m pip install --quiet "cuda-toolkit[sanitizer]==$cuda.*"
    for peer in xgboost bonsai-gbt py-boost; do
        $PYTHON -m pip install --quiet "$peer" || echo "The benchmark will go without $peer."
    done
    touch .venv-gpu/installed
}

tests() {
    "$PYTHON" -m pytest -q plugins/gpu "$@"
}

sanitizer() {
    local packages program tool status=0
    packages=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    program=$(command -v compute-sanitizer ||
        find "$packages/nvidia" -type f -path '*/compute-sanitizer/compute-sanitizer' | head -1)
    [[ -n $program ]] || fail "compute-sanitizer is not on the PATH. It is part of the CUDA toolkit."
    for tool in memcheck initcheck racecheck synccheck; do
        "$program" --tool "$tool" --error-exitcode 1 "$PYTHON" -m pytest -q "$@" \
            plugins/gpu/tests/test_{same_model,growth,traffic,device_arrays}.py || status=1
    done
    return $status
}

benchmark() {
    "$PYTHON" plugins/gpu/benchmarks/fit.py "$@"
}

case ${1:-all} in
all) parts=(tests sanitizer benchmark) ;;
tests | sanitizer | benchmark) parts=("$1") ;;
*) fail "Usage: $0 [tests | sanitizer | benchmark] [options]" ;;
esac
nvidia-smi --list-gpus || fail "nvidia-smi finds no GPU. Without one, run: pytest plugins/gpu"
[[ -n ${PYTHON:-} ]] || install
# Under this setting the tests fail without a GPU, instead of taking the emulator.
export SKBOOST_GPU_TEST_DEVICE=cuda

failed=()
for part in "${parts[@]}"; do
    echo "== $part"
    ("$part" "${@:2}") || failed+=("$part")
done
((${#failed[@]} == 0)) || fail "Failed: ${failed[*]}"
