#!/usr/bin/env bash
# fuzz.sh FUZZER SECONDS READER...
# Fuzzes one reader after another, each in a folder beside FUZZER that keeps its corpus, its log and what broke it.
set -uo pipefail

fuzzer=$(realpath "$1") seconds=$2
export FUZZ_GOLDEN=$PWD/tests/golden
status=0
for reader in "${@:3}"; do
    folder=$(dirname "$fuzzer")/$reader
    mkdir -p "$folder"
    if (cd "$folder" && FUZZ_READER=$reader UBSAN_OPTIONS=print_stacktrace=1 "$fuzzer" corpus \
        -max_total_time="$seconds" -timeout=20 -close_fd_mask=2 &>log); then
        echo "$reader: $(tail -n 1 "$folder/log")"
    else
        tail -n 40 "$folder/log"
        echo "$reader: failed; the input and the log are in $folder"
        status=1
    fi
done
exit $status
