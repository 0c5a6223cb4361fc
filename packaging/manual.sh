#!/usr/bin/env bash
# manual.sh PROGRAM PREFIX
# Prints the man page: darknet.1.in, with the commands and flags of the program's own help in place of @COMMANDS@.
set -euo pipefail

program=$(realpath "$1") prefix=$2
here=$(dirname "$0")
source "$here/completion.bash"

# Turns the output of `darknet help COMMAND` into a subsection. In a row of flags, two blanks come before the meaning.
# shellcheck disable=SC2016 # the backquotes are the help's
subsection() {
    sed -E '
        s/\\/\\e/g
        s/(^|[ `])-([a-z])/\1\\-\2/g
        s/`([^`]*)`/\\fB\1\\fR/g
        /^$|:$/d
        t lines; :lines
        s/^usage: darknet (.*[^ ]) *$/.SS "\1"/; t
        s/^  (\\-[^ ]+)( [^ ]+)? {2,}/.TP\n\\fB\1\\fI\2\\fR\n/; t
        s/^  (\\-[^ ]+)( [^ ]+) /.TP\n\\fB\1\\fI\2\\fR\n/; t
        s/^/\\\&/'
}

commands() {
    local words
    _darknet_commands "$program" | while read -ra words; do
        "$program" help "${words[@]}" | subsection
    done
}

version=$("$program" --version | head -n 1)
date=$(date --utc +%F --date="@${SOURCE_DATE_EPOCH:-$(stat --format %Y "$program")}")
while IFS= read -r line; do
    if [[ $line == @COMMANDS@ ]]; then
        commands
    else
        line=${line//@VERSION@/$version}
        line=${line//@DATE@/$date}
        printf '%s\n' "${line//@PREFIX@/"$prefix"}"
    fi
done <"$here/darknet.1.in"
