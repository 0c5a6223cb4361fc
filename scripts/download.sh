# shellcheck shell=bash
# What the get_*.sh scripts share: their options, and fetching a file.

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
