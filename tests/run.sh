#!/bin/sh
# Runs the given cmocka programs and folders of Python tests, shows what fails and why tests were
# skipped, and adds them up. $EMULATOR runs programs that were built for another processor.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
passed=0 failed=0 skipped=0

# Only so that a test that hangs cannot hold up the rest for ever.
logged() {
    timeout --foreground --verbose 15m "$@" > "$log" 2>&1 < /dev/null
    status=$?
}

# Each runner sets $status, $ran, $failures and $skips, and leaves "skipped: WHY" lines in the log.
run_cmocka() {
    logged ${EMULATOR:+"$EMULATOR"} "$1"
    ran=$(grep -c '^\[ RUN      \]' "$log")
    skips=$(grep -c '^skipped: ' "$log")
    failures=$((ran - skips - $(grep -c '^\[       OK \]' "$log")))
}

run_unittest() {
    logged "${PYTHON:-python3}" -m unittest discover -v -s "$1"
    sed -i "s/.* \.\.\. skipped ['\"]\(.*\)['\"]\$/skipped: \1/" "$log"
    ran=$(awk '/^Ran [0-9]+ test/ { count = $2 } END { print count + 0 }' "$log")
    skips=$(grep -c '^skipped: ' "$log")
    failures=$(grep -E '^(FAIL|ERROR): ' "$log" | cut -d ' ' -f 2,3 | sort -u | wc -l)
}

if [ $# -eq 0 ]; then
    echo "no tests were selected" >&2
    exit 1
fi
for suite; do
    if [ -d "$suite" ]; then run_unittest "$suite"; else run_cmocka "$suite"; fi
    ok=$((ran > skips + failures ? ran - skips - failures : 0))
    passed=$((passed + ok))
    skipped=$((skipped + skips))
    if [ "$status" -eq 0 ]; then
        echo "ok    $suite ($ok)"
        grep '^skipped: ' "$log" | sort -u | sed 's/^/      /'
    else
        echo "FAIL  $suite"
        grep -v -e '^\[       OK \]' -e ' \.\.\. ok$' "$log"
        failed=$((failed + (failures > 0 ? failures : 1)))
    fi
done
echo "$passed passed, $failed failed, $skipped skipped"
[ $failed -eq 0 ]
