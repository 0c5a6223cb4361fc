# shellcheck shell=bash
# What the get_*.sh scripts share: their options, fetching a file, and converting a data set.

scripts=$(dirname "${BASH_SOURCE[0]}")
root=$(dirname "$scripts")
from='' to='' names=()

# The comment at the top of the calling script is its help.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    echo "  --from SOURCE  a folder that holds the files already, or the URL of a mirror"
    echo "  --to FOLDER    where to put the result"
}

refuse() {
    printf '%s\n\n' "$1" >&2
    usage >&2
    exit 2
}

# parse_options DEFAULT_FOLDER NAME_COUNT ARGUMENT...: sets from, to and names, and makes the folder.
parse_options() {
    to=$root/$1
    local count=$2
    shift 2
    while (($#)); do
        case $1 in
            --from) from=${2:?--from needs a folder or a URL} && shift ;;
            --to) to=${2:?--to needs a folder} && shift ;;
            -h | --help) usage && exit ;;
            -*) refuse "There is no option $1." ;;
            *) names+=("$1") ;;
        esac
        shift
    done
    ((${#names[@]} == count)) || refuse "Wrong number of arguments."
    mkdir -p "$to"
}

# fetch URL: prints the path of the file, after downloading whatever part of it is still missing.
fetch() {
    local name=${1##*/} url=$1
    if [[ -n $from && $from != *://* ]]; then
        [[ -f $from/$name ]] || refuse "$from has no $name."
        echo "$from/$name"
        return
    fi
    if [[ ! -f $to/$name ]]; then
        [[ -z $from ]] || url=${from%/}/$name
        command -v curl >/dev/null || refuse "Downloading needs curl: sudo apt-get install curl"
        echo "Downloading $url" >&2
        curl --fail --location --progress-bar --retry 3 --continue-at - --output "$to/$name.part" "$url" || {
            echo "The download failed. Run this again to resume it, or name another source with --from." >&2
            return 1
        }
        mv "$to/$name.part" "$to/$name"
    fi
    echo "$to/$name"
}

# find_darknet: sets darknet to $DARKNET, else to the program built here, else to the installed one.
find_darknet() {
    darknet=${DARKNET:-$root/darknet}
    [[ -x $darknet ]] || darknet=$(command -v darknet) || refuse "Converting the labels needs darknet: run make first."
}

# take PATH: makes $to/PATH a part of the data set that `convert` reads, which is a folder of links.
take() {
    mkdir -p "$(dirname "$to/source/$1")"
    ln -sfnr "$to/$1" "$to/source/$1"
}

# convert LIST...: runs `detector init` unless it has finished before, and links its lists to where the .data file looks.
convert() {
    if [[ ! -f $to/project/model.data || -e $to/project/.unfinished ]]; then
        "$darknet" detector init "$to/source" "$to/project" -model "$root/cfg/yolov4-tiny.cfg" -skip_bad
    fi
    for list; do ln -sf "project/$list.txt" "$to/$list.txt"; done
}
