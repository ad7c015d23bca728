# Bash completion for pairscore and pairscored. Commands and options come from --help.

_pairscore() {
    local program=$1 current=$2 previous=$3 command='' word help commands words
    program=${program/#\~/$HOME}
    help=$("$program" --help 2>/dev/null)
    commands=$(sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p' <<<"$help")

    # Options may appear anywhere, so collect only the words that form a command name.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $'\n'$commands$'\n' == *$'\n'"$command$word"[$' \n']* ]]; then command+="$word "; fi
    done
    if [[ $'\n'$commands$'\n' == *$'\n'"${command% }"$'\n'* ]]; then
        # shellcheck disable=SC2086 # A command may be two words.
        help=$("$program" $command --help 2>/dev/null)
    fi

    if [[ $previous == --* && $help == *"  $previous "[A-Z]* ]]; then
        words='' # An option's argument: Bash completes file names.
    elif [[ $current == -* ]]; then
        words=$(sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
    else
        words=$(sed -nE "s/^$command([a-z]+).*/\1/p" <<<"$commands" | sort -u)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _pairscore pairscore pairscored
