# Bash completion for darknet. The commands and flags come from the program's help, so they are never out of date.

# _darknet_commands PROGRAM: the commands, one a line. Their operands, which follow, are in capitals or brackets.
_darknet_commands() {
    "$1" help 2>/dev/null | sed -nE 's/^  ([a-z][a-z_]*( [a-z][a-z_]*)?)( .*)?$/\1/p'
}

# _darknet_flags PROGRAM WORD...: that command's flags, one a line, each with its value's placeholder if it takes one.
_darknet_flags() {
    "$1" help "${@:2}" 2>/dev/null | sed -nE 's/^  (-[^ ]+( [^ ]+)?).*/\1/p'
}

_darknet() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3
    local commands word typed='' command='' asking=false choices='' flag value
    commands=$(_darknet_commands "$program")
    # Flags and their values may stand before and between a command's words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -z $typed && $word == help ]]; then
            asking=true
        elif [[ $'\n'$commands$'\n' == *$'\n'"$typed$word"$'\n'* ]]; then
            command=$typed$word
            break
        elif [[ $'\n'$commands == *$'\n'"$typed$word "* ]]; then
            typed+="$word "
        fi
    done

    if [[ -z $command && $current == -* ]]; then
        choices="--help --version"
    elif [[ -z $command ]]; then
        choices=$(sed -n "s/^$typed\([^ ]*\).*/\1/p" <<<"$commands" | sort -u)
    elif ! $asking; then
        # shellcheck disable=SC2086 # a command may have two words
        while read -r flag value; do
            if [[ $current == -* ]]; then
                choices+=" $flag"
            elif [[ $previous == "$flag" && $value =~ ^[a-z0-9]+(\|[a-z0-9]+)+$ ]]; then
                choices=${value//|/ }
            fi
        done < <(_darknet_flags "$program" $command)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

# Where there is no choice, bash offers files.
complete -o bashdefault -o default -F _darknet darknet
