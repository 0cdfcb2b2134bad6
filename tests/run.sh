#!/bin/sh
# Runs the given cmocka programs, shows the output of those that fail or skip, and adds them up.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
passed=0 failed=0 skipped=0

for program; do
    "$program" > "$log" 2>&1 < /dev/null
    status=$?
    ok=$(grep -c '^\[       OK \]' "$log")
    skips=$(grep -c '^skipped: ' "$log")
    passed=$((passed + ok))
    skipped=$((skipped + skips))
    if [ $status -eq 0 ]; then
        echo "ok    $program ($ok)"
        grep '^skipped: ' "$log" | sort -u | sed 's/^/      /'
    else
        echo "FAIL  $program"
        grep -v -e '^\[       OK \]' "$log"
        failures=$(($(grep -c '^\[ RUN      \]' "$log") - ok - skips))
        failed=$((failed + (failures > 0 ? failures : 1)))
    fi
done
echo "$passed passed, $failed failed, $skipped skipped"
[ $failed -eq 0 ]
