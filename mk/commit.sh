#!/usr/bin/env bash
# Prints the commit of this source tree, with "-modified" if files differ from it, or "unknown".

# `git archive` writes the commit here, as .gitattributes asks.
# shellcheck disable=SC2016
archived='$Format:%H$'

if [[ $archived != *Format* ]]; then
    echo "${archived:0:12}"
# Without its own .git, the tree may lie in another project's.
elif [[ ! -e .git ]] || ! git describe --always --abbrev=12 --exclude='*' --dirty=-modified 2>/dev/null; then
    echo unknown
fi
