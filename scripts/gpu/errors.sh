#!/usr/bin/env bash
# errors.sh [MAKE_OPTION...]
# Provokes the GPU faults of docs/troubleshooting.md on the first card, prints each command with its output, and checks
# the exit status and the message. It briefly takes nearly all of the card's memory, so use a card that is idle.
#
# From the environment:
#   DARKNET     a binary for this card, instead of building one
#   BUILD       the build folder whose objects are reused (build)
#   OTHER_ARCH  an architecture whose code this card cannot run (120)
#   CUDNN, CUDNN_DIR, NVCC, OPENBLAS, SETUP    as for make
set -uo pipefail

root=$(realpath "$(dirname "$0")/../..")
build=${BUILD:-build}
options=()
for name in CUDNN CUDNN_DIR NVCC OPENBLAS SETUP; do
    if [[ -v $name ]]; then options+=("$name=${!name}"); fi
done
options+=("$@")
work=$(mktemp -d)
passed=0 failures=() filler_input=''

# ---------------------------------------------------------------- preparations

run_make() {
    make -C "$root" -j"$(nproc)" "${options[@]}" "$@"
}

# build_variant NAME ARCH: a copy of the main build's objects leaves only the CUDA files to compile.
build_variant() {
    local folder=$work/build-$1
    mkdir "$folder"
    if (cd "$root" && cp -a "$build/obj" "$build/commands" "$folder"); then
        find "$folder" -name '*.d' -exec sed -i "1s|^$build/|$folder/|" {} +
    fi
    run_make BUILD="$folder" BIN="$work/darknet-$1" ARCH="$2"
} >"$work/$1.log" 2>&1

# derive SOURCE TARGET KEY=VALUE...: a cfg for a short run, and so without steps in its rate.
derive() {
    local source=$1 target=$2 setting
    grep -vE '^(steps|scales)=' "$source" >"$target"
    for setting in policy=constant "${@:3}"; do sed -i "s/^${setting%%=*}=.*/$setting/" "$target"; done
}

# An untrained network finds thousands of boxes per image, so few are scored.
make_data() {
    python3 "$root/scripts/shapes.py" . && sed -i '9,$d' valid.txt
    derive "$root/cfg/demo.cfg" short.cfg max_batches=3
    derive "$root/cfg/demo.cfg" long.cfg max_batches=2000
    derive "$root/cfg/yolov4.cfg" yolov4.cfg max_batches=3 batch=64 random=1 classes=3
    sed -i 's/^filters=255/filters=24/' yolov4.cfg
    derive yolov4.cfg huge.cfg width=2048 height=2048
}

# ---------------------------------------------------------------- checking

# judge TITLE WANTED_STATUS STATUS PATTERN...: shows output.txt without the table of layers and the middle of a long log.
judge() {
    local title=$1 wanted=$2 status=$3 pattern complaints=()
    grep -vE '^(Region|Loaded|Resizing| *layer | *input | *[0-9]+ [a-z])' output.txt |
        awk '/ avg loss, / && ++iterations > 3 { next } { print }'
    ((status == wanted)) || complaints+=("the exit status is $status, not $wanted")
    for pattern in "${@:4}"; do
        grep -qE -- "$pattern" output.txt || complaints+=("nothing matches '$pattern'")
    done
    if ((${#complaints[@]})); then
        printf 'FAILED: %s\n' "${complaints[@]}"
        failures+=("$title")
    else
        passed=$((passed + 1))
    fi
}

announce() {
    printf '\n==== %s (at %d s)\n$ %s\n' "$1" $SECONDS "$2"
}

# stage TITLE COMMAND STATUS PATTERN...
stage() {
    announce "$1" "$2"
    bash -c "$2" >output.txt 2>&1 </dev/null
    judge "$1" "$3" $? "${@:4}"
}

# fill MIB: returns once another process holds all of the card's memory but for MIB.
fill() {
    local line
    coproc filler { ./fill_gpu "$1"; }
    filler_pid=$! filler_input=${filler[1]-}
    read -r line <&"${filler[0]}" && printf '\n%s\n' "$line"
}

release() {
    [[ -n $filler_input ]] || return 0
    exec {filler_input}>&-
    filler_input=''
    wait "$filler_pid"
}

# Training cannot end early: while its log is not read, the pipe fills and holds it up.
stage_filled_later() {
    local title="The card is filled after the start" command="./darknet detector train shapes.data long.cfg -map"
    local log trainer line
    announce "$title" "$command"
    exec {log}< <($command 2>&1 </dev/null)
    trainer=$!
    while IFS= read -r line <&"$log" && printf '%s\n' "$line" && [[ $line != *" avg loss, "* ]]; do :; done >output.txt
    fill 16 >>output.txt
    if [[ ! -e backup/long_final.weights ]]; then echo "Training is still under way" >>output.txt; fi
    cat <&"$log" >>output.txt
    wait "$trainer"
    judge "$title" 0 $? 'Another process has left' 'still under way' '^ 2000: ' 'mean_average_precision'
    exec {log}<&-
    release
}

# ---------------------------------------------------------------- the stages

trap 'release; wait; rm -rf "$work"' EXIT
if [[ -v DARKNET ]]; then ln -s "$(realpath "$DARKNET")" "$work/darknet"; fi
cd "$work" || exit
make_data &
data=$!
"${NVCC:-$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)}" -Wno-deprecated-gpu-targets \
    "$root/scripts/gpu/fill_gpu.cu" -o fill_gpu &
tool=$!
if [[ ! -v DARKNET ]] && ! run_make BUILD="$build" BIN="$work/darknet" >main.log 2>&1; then
    cat main.log
    exit 1
fi
build_variant other "${OTHER_ARCH:-120}" &
other=$!
build_variant ptx compute_75 &
ptx=$!
wait $data && wait $tool || exit

train="detector train shapes.data short.cfg"
trained='^ 3: [0-9.]+, '

stage "A sound card" "./darknet doctor yolov4.cfg" 0 'without cuDNN agrees' 'it fits' 'will work'
stage "A card that is not there" "./darknet $train -i 7" 1 'there is no GPU 7' '^  -i 0  '
stage "No visible device" "CUDA_VISIBLE_DEVICES= ./darknet $train" 0 'Using the CPU.*CUDA_VISIBLE_DEVICES' "$trained"
stage "No visible device, but one is asked for" "CUDA_VISIBLE_DEVICES= ./darknet $train -i 0" 1 \
    'GPU 0 was asked for' 'fix: unset' '-nogpu'
stage "One image cannot fit" "./darknet detector train shapes.data huge.cfg -gpu_memory 4000" 1 \
    'one image of .* needs [0-9]+ MiB' 'width=[0-9]+ and height=[0-9]+ would fit'
stage "YOLOv4 in 4000 MiB" "./darknet detector train shapes.data yolov4.cfg -gpu_memory 4000 -map" 0 \
    'training with subdivisions=' "$trained" 'mean_average_precision'

fill 100
stage "The card is full at the start" "./darknet $train" 1 'is out of memory' 'fix: end the programs'
stage "The doctor on a full card" "./darknet doctor" 1 'is out of memory' 'will not work'
release
stage_filled_later

wait $other || cat other.log
stage "Only another card's code" "./darknet-other $train" 1 'has compute capability' 'make ARCH=[0-9]+'
wait $ptx || cat ptx.log
stage "Only PTX" "./darknet-ptx $train" 0 'Using GPU 0' "$trained"

echo
for title in "${failures[@]}"; do echo "Failed: $title"; done
echo "$passed passed, ${#failures[@]} failed, in $SECONDS s"
((${#failures[@]} == 0))
