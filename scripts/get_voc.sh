#!/usr/bin/env bash
# get_voc.sh [--from SOURCE] [--to FOLDER]
# Downloads PASCAL VOC 2007 and 2012 (about 3 GB) into data/voc, and writes the labels and lists of cfg/voc.data.
set -euo pipefail
source "$(dirname "$0")/download.sh"

parse_options data/voc 0 "$@"
find_darknet
for name in voc2007/VOCtrainval_06-Nov-2007 voc2007/VOCtest_06-Nov-2007 voc2012/VOCtrainval_11-May-2012; do
    archive=$(fetch "https://thor.robots.ox.ac.uk/pascal/VOC/$name.tar")
    echo "Unpacking $archive"
    tar --extract --no-same-owner --file "$archive" --directory "$to"
done

# VOC's val.txt stays out, so that all of trainval is trained on and the test images serve for validation.
for part in VOC{2007,2012}/{Annotations,JPEGImages,ImageSets/Main/trainval.txt} VOC2007/ImageSets/Main/test.txt; do
    take "VOCdevkit/$part"
done
cp "$root/data/voc.names" "$to/source"
convert train valid difficult
