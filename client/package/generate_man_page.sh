#!/bin/sh
# Usage: generate_man_page.sh PROGRAM TEMPLATE
# Prints TEMPLATE with the line @HELP@ replaced by the --help output of PROGRAM and of each of its
# commands, so that the man page always matches the program.
# shellcheck disable=SC2016 # The backquotes are part of a sed pattern.
set -eu
program=$1
template=$2

convert_to_roff() {
    sed -E '
        s/\\/\\e/g
        s/-/\\-/g
        s/^[.'\'']/\\\&&/
        s/`([^`]*)`/\\fB\1\\fR/g
        s/^Usage: (.*)/.B \1\n.br/
        s/^([A-Z][a-z ]*):$/.PP\n.I \1/
        s/^ {12,}//
        s/^    +(.*)/.RS\n.EX\n\1\n.EE\n.RE/
        s/^  ([^ ]+( [^ ]+)*)  +(.*)/.TP\n\\fB\1\\fR\n\3/
        s/^$/.PP/
    ' | uniq
}

help=$("$program" --help)
sed '/^@HELP@$/,$d' "$template"
printf '%s\n' "$help" | convert_to_roff
printf '%s\n' "$help" | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p' | while read -r command; do
    echo ".SS \"${program##*/} $command\""
    # shellcheck disable=SC2086 # A command may be two words.
    "$program" $command --help | sed '/^Common options:$/,$d' | sed '${/^$/d}' | convert_to_roff
done
sed '1,/^@HELP@$/d' "$template"
