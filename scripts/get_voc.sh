#!/usr/bin/env bash
# get_voc.sh [--from SOURCE] [--to FOLDER]
# Downloads PASCAL VOC 2007 and 2012 (about 3 GB) into data/voc, and writes the labels and lists of cfg/voc.data.
set -euo pipefail
source "$(dirname "$0")/download.sh"

parse_options data/voc 0 "$@"
for name in voc2007/VOCtrainval_06-Nov-2007 voc2007/VOCtest_06-Nov-2007 voc2012/VOCtrainval_11-May-2012; do
    archive=$(fetch "https://thor.robots.ox.ac.uk/pascal/VOC/$name.tar")
    echo "Unpacking $archive"
    tar --extract --no-same-owner --file "$archive" --directory "$to"
done
python3 "$scripts/convert_voc.py" "$to" "$root/data/voc.names"
