#!/usr/bin/env bash
# install.sh install PROGRAM | install.sh uninstall
# Puts PROGRAM, the libraries beside it and the files that go with them under $DESTDIR$PREFIX, or takes them away.
# The Makefile passes PREFIX, LIBDIR, DESTDIR, VERSION and SONAME in the environment.
set -euo pipefail
umask 022

action=$1 program=${2-darknet}
built=$(dirname "$program")
destination=${DESTDIR-}

# absolute NAME: the value of that variable, without a final slash. Not every shell expands the ~ of PREFIX=~/.local.
absolute() {
    local path=${!1/#\~\//$HOME/}
    if [[ $path != /* ]]; then
        echo "$1=${!1}: give a path that starts with /" >&2
        return 1
    fi
    path=$(realpath --canonicalize-missing --no-symlinks "$path")
    echo "${path%/}"
}
prefix=$(absolute PREFIX)
libdir=$(absolute LIBDIR)
# The program looks in these two, from its own folder.
shipped=$prefix/share/darknet private=$prefix/lib/darknet
docs=$prefix/share/doc/darknet

pkg_config_file() {
    local run_path=" -Wl,-rpath,\${libdir}"
    case $libdir in /usr/lib* | /usr/local/lib) run_path= ;; esac  # the loader looks there anyway
    cat <<END
prefix=${prefix// /\\ }
libdir=${libdir// /\\ }
includedir=\${prefix}/include

Name: darknet
Description: Runs YOLO object detectors
Version: $VERSION
Cflags: -I\${includedir}
Libs: -L\${libdir}$run_path -ldarknet
END
}

# entry PATH COMMAND...: one file of an installation, and the command that makes it, given its place as the last word.
entry() {
    local target=$destination$1
    rm -f "$target"
    if [[ $action == install ]]; then
        mkdir -p "${target%/*}"
        "${@:2}" "$target"
    fi
}
copy() { install -m 644 "$1" "$2"; }
copy_if_built() { [[ ! -e $1 ]] || copy "$1" "$2"; }
output_of() { "${@:1:$#-1}" >"${!#}"; }

if [[ $action == install ]]; then
    echo "Installing into $destination${prefix:-/}:"
    "$(realpath "$program")" --version | sed 's/^/    /'
fi
top=$destination$prefix/bin
until [[ -e $top ]]; do top=$(dirname "$top"); done
if [[ ! -w $top ]]; then
    echo "Cannot write to $top. Use sudo, or a folder of your own, as in PREFIX=~/.local" >&2
    exit 1
fi

entry "$prefix/bin/darknet" install -m 755 "$program"
rm -f "$destination$libdir/$SONAME".*  # of any release
entry "$libdir/libdarknet.so.$VERSION" copy "$built/libdarknet.so"
entry "$libdir/$SONAME" ln -s "libdarknet.so.$VERSION"
entry "$libdir/libdarknet.so" ln -s "$SONAME"
entry "$libdir/pkgconfig/darknet.pc" output_of pkg_config_file
entry "$private/libdarknet_video.so" copy_if_built "$built/libdarknet_video.so"
entry "$prefix/include/darknet.h" copy src/api/darknet.h
entry "$prefix/share/man/man1/darknet.1" output_of packaging/manual.sh "$program" "$prefix"
entry "$prefix/share/bash-completion/completions/darknet" copy packaging/completion.bash
for file in cfg/*.cfg cfg/*.data data/*.names; do entry "$shipped/$file" copy "$file"; done
# The .data files say data/coco.names, which from any working folder is then found beside them.
entry "$shipped/cfg/data" ln -s ../data
for file in README.md CHANGELOG.md LICENSE docs/*.* examples/*.*; do entry "$docs/$file" copy "$file"; done

# A folder stays if the user has put something into it.
for folder in "$private" "$shipped"/{cfg,data,} "$docs"/{docs,examples,}; do
    [[ ! -d $destination$folder ]] || rmdir --ignore-fail-on-non-empty "$destination$folder"
done
if [[ -z $destination && $libdir == /usr/* && $(id -u) == 0 ]]; then PATH=$PATH:/sbin ldconfig; fi
