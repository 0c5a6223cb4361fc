#!/usr/bin/env bash
# sanitize.sh UNIT_TESTS DARKNET...
# Runs the tests of the kernels, and some short trainings, under compute-sanitizer's memcheck, racecheck and initcheck.
# Give a binary built with CUDNN=0 as a second DARKNET; the unit tests switch cuDNN off by themselves.
# All of it takes well over five minutes, with the imported models last. ONLY='*stem*' chooses among the unit tests.
set -uo pipefail

root=$(realpath "$(dirname "$0")/../..")
units=$(realpath "$1")
mapfile -t binaries < <(realpath "${@:2}")
sanitizer=$(command -v compute-sanitizer || echo /usr/local/cuda/bin/compute-sanitizer)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export DARKNET_DEBUG=1

# Only our kernels have source lines. racecheck takes the barriers in cuBLAS's kernels for Hopper to be races.
only_libraries_race() {
    grep -q 'RACECHECK SUMMARY' "$1" && ! grep -qE 'access at .* in [^ ]+:[0-9]+|Internal|FAILED|[0-9] failed' "$1"
}

# A log counts only if the tool has printed its summary and the tests have run on the GPU.
judge() {
    local name=$1 status=$2 log=$work/$1.log
    if { ((status == 0)) && grep -qE 'SUMMARY: 0 (errors|hazards)' "$log" || only_libraries_race "$log"; } &&
        grep -qE 'PASSED  \] [1-9]|^[1-9][0-9]* passed' "$log"; then
        echo "clean: $name, $(grep -hoE '[0-9]+ (tests\.|passed)' "$log" | tail -1) ($SECONDS s)"
    else
        echo "FAILED: $name"
        grep -vE 'Host Frame|^\[ +(RUN|OK) ' "$log" | head -n 60
        tail -n 20 "$log"
    fi | tee "$work/$name.result"
}

# sanitize NAME TOOL COMMAND...
sanitize() {
    local options=(--tool "$2" --target-processes all --error-exitcode 1 --report-api-errors no --print-limit 0)
    # Races and unset values inside the libraries are not ours to judge. Our kernels' names all end in _kernel. But
    # CUDA 13.0's racecheck crashes the libraries' 16-bit kernels if it is told to skip them.
    if [[ $2 == initcheck || ($2 == racecheck && $1 == *fp32*) ]]; then
        options+=(--kernel-name 'regex=^_Z[A-Z]?[0-9]+[a-z_]+_kernel')
    fi
    # A tensor's padding is copied to the host along with its values.
    [[ $2 != initcheck ]] || options+=(--check-api-memory-access no)
    "$sanitizer" "${options[@]}" "${@:3}" >"$work/$1.log" 2>&1
    judge "$1" $?
}

# with_each_tool NAME COMMAND...: a plain run comes first, so that no tool has to sit through the trial of cuDNN's
# engines.
with_each_tool() {
    local tool
    export XDG_CACHE_HOME=$work/$1-engines
    DARKNET_DEBUG=0 "${@:2}" &>/dev/null
    for tool in memcheck racecheck initcheck; do
        # bf16_cublas has the same kernels for the layers, and cuDNN's, which cannot be skipped, take very long.
        [[ $1-$tool != *-bf16-racecheck ]] || continue
        mkdir "$work/$1-$tool"
        TMPDIR=$work/$1-$tool sanitize "$1-$tool" $tool "${@:2}" &
    done
    wait
}

# on_each_target NAME CHOSEN [LEFT_OUT]: patterns for the names of unit tests.
on_each_target() {
    local target
    for target in fp32 fp32_cublas bf16 bf16_cublas; do
        with_each_tool "$1-$target" "$units" --gtest_filter="${2}gpu_$target-${3-}" &
    done
}

cd "$root" || exit
if [[ ${ONLY-} ]]; then
    on_each_target chosen "$ONLY"
else
    on_each_target kernels '*' 'Models/*'
    with_each_tool winograd-fp32 "$units" --gtest_filter='GpuWinograd.*' &
    for binary in "${binaries[@]}"; do
        DARKNET=$binary with_each_tool "training-$(basename "$binary")" \
            python3 -m pytest -q -p no:cacheprovider tests/commands/test_edges.py -k gpu &
    done
    wait
    on_each_target models 'Models/*'
fi
wait
! grep -q FAILED "$work"/*.result
