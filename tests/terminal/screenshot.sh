#!/bin/sh
# Prints a screen of the demo database as the terminal interface draws it, for the README.
# Run it from the repository's root: tests/terminal/screenshot.sh [WIDTH HEIGHT [KEY...]]
set -eu
width=${1:-80} height=${2:-24}
shift $(($# < 2 ? $# : 2))

folder=$(mktemp -d)
terminal() { LC_ALL=C.UTF-8 tmux -u -f /dev/null -S "$folder/socket" "$@"; }
trap 'terminal kill-server; rm -rf "$folder"' EXIT

await() {
    for _ in $(seq 300); do
        terminal capture-pane -p | grep -q "$1" && return
        sleep 0.1
    done
    echo "the screen never showed '$1'" >&2
    exit 1
}

cp tests/data/demo.db "$folder"
terminal new-session -d -x "$width" -y "$height" \
    env NO_COLOR=1 "${MEMPROF:-build/memprof}" report --db "$folder/demo.db" 1
await ' help '
# Once a prompt has opened and closed, every key before it has had its effect.
terminal send-keys "$@" :
await '^ SQL:'
terminal send-keys Enter
await ' help '
terminal capture-pane -p
