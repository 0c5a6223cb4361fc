#!/usr/bin/env bash
# check_build.sh RECORD [OPTION=VALUE...]
# Fails if the build that left RECORD is older than its sources, or had other values for these options.
set -euo pipefail

record=$1
shift

for option; do
    if ! grep -qxF -- "$option" "$record"; then
        echo "The last build had $(grep "^${option%%=*}=" "$record"), not $option." \
            "Run make with your options first, or leave them out here." >&2
        exit 1
    fi
done
for file in src/*/*.* src/*/*/*.* "$(dirname "$record")"/obj/darknet; do
    if [[ $file -nt $record ]]; then
        echo "$file has changed since the last whole build. Run make first, with the options that you want." >&2
        exit 1
    fi
done
