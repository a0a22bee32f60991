#!/bin/bash
# Turns the Action's inputs into flags. panicle reads the event from its file, so no text of an
# issue passes through here.
set -euo pipefail

is_on() {
    case "$2" in
        true) return 0 ;;
        false) return 1 ;;
    esac
    echo "::error::The input $1 must be true or false."
    exit 1
}

flags=("--index=$RUNNER_TEMP/panicle-index.json" "--author=$INPUT_AUTHOR")
[ -z "$SOURCE_FOLDER" ] || flags+=("--repo=$SOURCE_FOLDER")
is_on likely-fixed "$INPUT_LIKELY_FIXED" || flags+=(--no-likely-fixed)
if is_on ask-for-trace "$INPUT_ASK_FOR_TRACE"; then flags+=(--ask-for-trace); fi
while IFS= read -r pattern; do
    [ -z "$pattern" ] || flags+=("--release-pattern=$pattern")
done <<<"$INPUT_RELEASE_PATTERNS"
exec "$RUNNER_TEMP/panicle" action "${flags[@]}"
