#!/usr/bin/env bash
# get_coco.sh [--from SOURCE] [--to FOLDER]
# Downloads COCO 2017 (about 20 GB) into data/coco, and writes the labels and lists of cfg/coco.data.
set -euo pipefail
source "$(dirname "$0")/download.sh"

# unpack PATH_ON_THE_SERVER FOLDER
unpack() {
    archive=$(fetch "http://images.cocodataset.org/$1")
    echo "Unpacking $archive"
    python3 -m zipfile --extract "$archive" "$2"
}

parse_options data/coco 0 "$@"
find_darknet
unpack annotations/annotations_trainval2017.zip "$to"
unpack zips/val2017.zip "$to/images"
unpack zips/train2017.zip "$to/images"
for split in train2017 val2017; do
    take "annotations/instances_$split.json"
    take "images/$split"
done
convert train valid
