#!/usr/bin/env bash
# get_weights.sh NAME [--from SOURCE] [--to FOLDER]
# Downloads the authors' weights for cfg/NAME.cfg, as NAME.weights in the project's folder.
# NAME is tiny-yolo-voc, yolov2, yolov3-tiny, yolov3, yolov4-tiny, yolov4 or yolov7-tiny.
set -euo pipefail
source "$(dirname "$0")/download.sh"

parse_options . 1 "$@"
name=${names[0]}
redmon=https://pjreddie.com/media/files
bochkovskiy=https://github.com/AlexeyAB/darknet/releases/download
case $name in
    tiny-yolo-voc) bytes=63471560 url=$redmon/yolov2-tiny-voc.weights ;;
    yolov2) bytes=203934264 url=$redmon/yolov2.weights ;;
    yolov3-tiny) bytes=35434956 url=$redmon/yolov3-tiny.weights ;;
    yolov3) bytes=248007048 url=$redmon/yolov3.weights ;;
    yolov4-tiny) bytes=24251276 url=$bochkovskiy/darknet_yolo_v4_pre/yolov4-tiny.weights ;;
    yolov4) bytes=257717640 url=$bochkovskiy/darknet_yolo_v3_optimal/yolov4.weights ;;
    yolov7-tiny) bytes=24967560 url=$bochkovskiy/yolov4/yolov7-tiny.weights ;;
    *) refuse "There are no published weights named $name." ;;
esac

result=$to/$name.weights
file=$result
[[ -f $file ]] || file=$(fetch "$url")

# The header of older files is four bytes shorter.
found=$(stat --dereference --format %s "$file")
if ((found != bytes && found != bytes - 4)); then
    echo "$file has $found bytes, but cfg/$name.cfg needs $bytes. Remove it and try again, or use --from." >&2
    exit 1
fi
case $file in
    "$result") ;;
    "$to/${url##*/}") mv "$file" "$result" ;;
    *) cp "$file" "$result" ;;
esac
echo "The weights are in $(realpath "$result")"
