#!/usr/bin/env bash
# demo.sh DARKNET FOLDER
# Generates images in FOLDER, trains a detector on them, validates it, and tries it on one more image.
set -euo pipefail

darknet=$1 folder=$2
scripts=$(dirname "$0")
files=("$folder/shapes.data" "$(dirname "$scripts")/cfg/demo.cfg")
weights=$folder/backup/demo_final.weights
least_map=0.8

# Shows the command, and runs it with its standard error in a log, whose end is shown if it fails.
detector() {
    printf '\n$ %s\n' "$darknet detector $*" >&2
    "$darknet" detector "$@" 2>"$folder/$1.log" || {
        tail -n 20 "$folder/$1.log" >&2
        return 1
    }
}

echo "Generating images of shapes in $folder"
python3 "$scripts/shapes.py" "$folder"

detector train "${files[@]}" -seed 1 | grep --line-buffered -E '^ *[0-9]+00: '
detector map "${files[@]}" "$weights" | tee "$folder/map.txt"
detector test "${files[@]}" "$weights" "$folder/unseen.png" -dont_show

map=$(sed -n 's/.*(mAP@0.50) = \([0-9.]*\),.*/\1/p' "$folder/map.txt")
if ! LC_ALL=C awk -v map="$map" -v least=$least_map 'BEGIN { exit !(map + 0 > least) }'; then
    echo "mAP@0.50 is $map, and should be above $least_map. The logs are in $folder." >&2
    exit 1
fi
printf '\nmAP@0.50 is %s. The detections on the unseen image are drawn in predictions.jpg.\n' "$map"
