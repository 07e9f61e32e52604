#!/usr/bin/env bash
# Checks gpu_hist on a machine with an NVIDIA GPU, one stage at a time and without a network.
#
#   check_on_gpu.sh [--rehearse] STAGE [options for pytest or for the stage's benchmark]
#
#   tests      the same bits as hist, and all else that the tests ask of a device
#   crashes    full caches, trees with no limit on depth, and threads, at their full size
#   sanitizer  compute-sanitizer's four tools, or those that TOOLS lists
#   timings    fits beside XGBoost and bonsai-gbt, if they are installed or their wheels are here
#   profile    the time in each kernel
#   scaling    hist on 1 to 16 cores
#
# PYTHON (python3) must have CuPy, pytest, setuptools, ml_dtypes and skboost's dependencies.
# WHEELS (gpu-check/wheels) may hold more to install. A stage writes to STAGE.txt in RESULTS
# (gpu-check/results) as it goes, and is stopped after LIMIT (470) seconds.
#
# --rehearse needs no GPU: it runs the stage on the emulator, with small tables.
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/../.."
: "${PYTHON:=python3}" "${WHEELS:=gpu-check/wheels}" "${RESULTS:=gpu-check/results}"
: "${LIMIT:=470}" "${TOOLS:=memcheck initcheck racecheck synccheck}"

fail() {
    echo "$1" >&2
    exit 1
}

limited() {
    local status=0 left=$((LIMIT > SECONDS ? LIMIT - SECONDS : 1))
    timeout --foreground --kill-after=5 "$left" "$@" || status=$?
    ((status != 124)) || echo "Stopped at the limit of $LIMIT seconds."
    return $status
}

install() {
    local site=$PWD/gpu-check/site wheels
    mapfile -t wheels < <(compgen -G "$WHEELS/*.whl")
    # Setuptools would pack the files that an earlier build left, deleted kernels among them.
    rm -rf "$site" build/lib plugins/gpu/build/lib
    # Tests and benchmarks import skboost from the checkout, so its wheel needs no compiled kernels.
    limited "$PYTHON" -m pip install --quiet --no-index --no-deps --no-build-isolation \
        --no-compile --config-settings levels=none --target "$site" . plugins/gpu "${wheels[@]}"
    export PYTHONPATH=$site:$PWD/benchmarks${PYTHONPATH:+:$PYTHONPATH}
}

tests() {
    limited "$PYTHON" -m pytest -v plugins/gpu --ignore plugins/gpu/tests/test_crashes.py "$@"
}

crashes() {
    limited "$PYTHON" -m pytest -v --durations=0 plugins/gpu/tests/test_crashes.py "$@"
}

sanitizer() {
    local tool status=0
    local chosen="every_kernel or tree_parameter or row_counts or width or wide_bins or outgrows"
    local files=(plugins/gpu/tests/test_{same_model,growth}.py)
    local run=("$PYTHON" -m pytest -q "${files[@]}" -k "$chosen" "$@")
    if $is_emulated && ! command -v compute-sanitizer; then
        echo "The emulator's AddressSanitizer stands in for compute-sanitizer."
        limited "$PYTHON" -m pytest -v plugins/gpu/tests/test_schedules.py -k out_of_bounds "$@"
    elif ! command -v compute-sanitizer; then
        echo "Skipped: compute-sanitizer is not on the PATH. It is part of the CUDA toolkit."
    else
        # Once without it, so that nothing has to be compiled under it.
        limited "${run[@]}"
        for tool in $TOOLS; do
            echo "== $tool"
            SKBOOST_GPU_TEST_POOL=0 limited compute-sanitizer --tool "$tool" --error-exitcode 1 \
                "${run[@]}" || status=1
        done
    fi
    return $status
}

benchmark() {
    local module=$1
    shift
    if $is_emulated; then set -- --rehearse "$@"; fi
    limited "$PYTHON" -m "plugins.gpu.benchmarks.$module" "$@"
}

run_stage() {
    export PYTHONUNBUFFERED=1
    if $is_emulated; then
        export SKBOOST_GPU_TEST_DEVICE=plain
    else
        nvidia-smi || fail "nvidia-smi finds no GPU. Without one, add --rehearse."
        # Under this setting the tests fail without a GPU, instead of taking the emulator.
        export SKBOOST_GPU_TEST_DEVICE=cuda
    fi
    install
    case $1 in
    timings | profile | scaling) benchmark "$@" ;;
    *) "$@" ;;
    esac
    echo "Finished $1 in $SECONDS seconds."
}

is_emulated=false
if [[ ${1:-} == --rehearse ]]; then
    is_emulated=true
    shift
fi
case ${1:-} in
tests | crashes | sanitizer | timings | profile | scaling) ;;
*) fail "$(sed -nE '2,/^set /s/^# ?//p' "$script")" ;;
esac
mkdir -p "$RESULTS"
run_stage "$@" 2>&1 | tee "$RESULTS/$1.txt"
