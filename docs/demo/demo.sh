#!/bin/sh
# Demonstrates pairscore in a new directory below BUILD_DIRECTORY.
# Usage: demo.sh BUILD_DIRECTORY
set -eu

demo_directory=$(cd "$(dirname "$0")" && pwd)
build_directory=$(cd "$1" && pwd)
PATH=$build_directory:$PATH
unset PAIRSCORE_SERVER PAIRSCORE_LEDGER

cd "$(mktemp -d "$build_directory/demo-XXXXXX")"
cp "$demo_directory"/*.npy "$demo_directory"/history.jsonl .

bold='' reset=''
if [ -t 1 ] && [ -z "${NO_COLOR:-}" ]; then
    bold=$(printf '\033[1m') reset=$(printf '\033[0m')
fi

print_heading() {
    printf '\n\n%s' "$bold"
    printf '# %s\n' "$@"
    printf '%s' "$reset"
}

# run_example EXPECTED_STATUS COMMAND: prints and runs COMMAND, and exits on any other status.
run_example() {
    printf '\n%s$ %s%s\n' "$bold" "$2" "$reset"
    status=0
    eval "$2" 2>&1 || status=$?
    if [ "$status" -ne "$1" ]; then
        echo "demo.sh: expected exit status $1, got $status" >&2
        exit 1
    fi
}

print_heading "1. Score a pair. This starts a daemon and creates ./pairscore.db."
run_example 0 "pairscore score targets.npy forest.npy --metric mse,rmse,mae,r2 --id first"

print_heading "2. This network's output is a float32 column, of shape (8, 1). NumPy would" \
    "subtract every target from every prediction and return a plausible number." \
    "pairscore refuses."
run_example 1 "pairscore score targets.npy mlp-wide.npy"
run_example 0 "pairscore score targets.npy mlp-wide.npy --adapt column,widen --id second"

print_heading "3. Every score is recorded with its evidence."
run_example 0 "pairscore show second"

print_heading "4. Classify historical scores. Seven were published, and version v1.1 of the" \
    "metric code could broadcast mismatched shapes."
run_example 0 "pairscore version add v1.0 --unaffected"
run_example 0 "pairscore version add v1.1 --affected"
run_example 0 "pairscore import history.jsonl"
run_example 0 "pairscore list --evaluation prices"

print_heading "5. Recompute the two runs with retained arrays. The worst model becomes the best."
run_example 0 "pairscore recompute --adapt column,widen"

print_heading "6. Amend a third score with the shape and dtypes from its training log."
run_example 0 "pairscore amend boosted --reason 'from the training log' \\
    'prediction_shape=(8,)' target_dtype=float64 prediction_dtype=float64"

print_heading "7. The release gate rejects the remaining scores, and the report explains why."
run_example 1 "pairscore gate ridge boosted knn mlp-wide"
run_example 0 "pairscore report -o report.html"
run_example 0 "pairscore verify"

print_heading "The ledger and report.html are in $PWD."
