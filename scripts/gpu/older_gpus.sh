#!/usr/bin/env bash
# older_gpus.sh CODE CARD...
# Runs the code of an older generation on the GPU at hand, under the limits of older GPUs: builds with ARCH=compute_CODE,
# and for each CARD of tests/simulated_gpu/real_gpus.h runs `doctor`, the tests that need a GPU, and a training of yolov4-tiny on
# BCCD, which must reach an mAP@0.50 of 87. That needs $DARKNET_SHARED. For example: older_gpus.sh 75 t4 gtx1660
# Run nothing else on the GPU meanwhile: what other programs allocate counts against the older GPU's memory.
set -euo pipefail
cd "$(dirname "$0")/../.."

code=$1 build=${BUILD:-build}/older_gpus
shared=$(realpath "${DARKNET_SHARED:-../shared}")
darknet=$(realpath -m "$build/darknet")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XDG_CACHE_HOME=$work DARKNET=$darknet CUDA_CACHE_MAXSIZE=$((1 << 30))

mkdir -p "$build"
nvcc -std=c++17 -Xcompiler -fPIC -c tests/simulated_gpu/impose_limits.cpp -o "$build/impose_limits.o"
wrapped=$(nm "$build/impose_limits.o" | sed -n 's/.* T __wrap_/,--wrap=/p' | tr -d '\n')
make BUILD="$build" BIN="$darknet" ARCH="compute_$code" LDLIBS="$build/impose_limits.o -Wl$wrapped" \
    all "$build/unit_tests" | sed '/^  /d'

train() {
    local cfg=$shared/bench/yolov4-tiny-bccd.cfg folder=$work/$DARKNET_TEST_GPU
    mkdir "$folder" && cd "$folder"
    for list in train valid; do
        sed "s|^|$shared/data/bccd/|" "$shared/data/bccd/$list.txt" >"$list.txt"
        echo "$list = $list.txt" >>bccd.data
    done
    "$darknet" detector train bccd.data "$cfg" -seed 1 2>&1 | grep -E '^(Seed|warning|error)'
    "$darknet" detector map bccd.data "$cfg" backup/*_final.weights 2>/dev/null |
        awk -F '= |,' '/[(]mAP@0.50[)] =/ { print; score = $2 } END { exit score < 0.87 }'
}

status=0
for card in "${@:2}"; do
    export DARKNET_TEST_GPU=$card
    echo "==== $card, with code for $code"
    "$darknet" doctor | grep -E '^(GPU|Self-test)' || status=1
    (train) || status=1
    "$build/unit_tests" --gtest_brief=1 --gtest_filter='*gpu*:*Gpu*' 2>&1 |
        grep -vE '^(Using|Timing|needs a|.*: Skipped$)' || status=1
    python3 -m pytest -q -n 6 -k 'gpu or doctor' -m 'not alone' --tb=short -rfE --disable-warnings tests/commands | tail -n 40 || status=1
done
exit $status
