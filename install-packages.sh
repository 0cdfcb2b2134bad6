#!/bin/sh
# Installs what is missing of some groups of Debian or Ubuntu packages:
#     sh install-packages.sh build test
set -eu

cross_compiler() {
    case $(uname -m) in
    x86_64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    *) echo gcc-x86-64-linux-gnu libc6-dev-amd64-cross ;;
    esac
}

packages_of() {
    case $1 in
    build) echo gcc make libc6-dev libsqlite3-dev libyajl-dev libcsv-dev zlib1g-dev \
        libncurses-dev uthash-dev mandoc python3-pip ;;
    test) echo libcmocka-dev tmux sqlite3 python3 xz-utils zsh ;;
    lint) echo clang-format-14 clang-tidy-14 python3-venv ;;
    torch) echo g++ python3-venv ;; # torch.compile needs g++
    fuzz) echo clang libclang-rt-dev sqlite3 ;;
    bench) echo python3-venv sqlite3 time tmux ;;
    package) echo ccache dpkg-dev git python3-venv qemu-user ;;
    wheel) echo libstdc++-12-dev ncurses-base "$(cross_compiler)" ;;
    *) echo "$0: no group '$1'" >&2 && exit 2 ;;
    esac
}

is_installed() {
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2> /dev/null | grep -qx installed
}

apt_get() {
    [ "$(id -u)" -eq 0 ] && sudo= || sudo=sudo
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

wanted=$(for group; do packages_of "$group"; done)
missing=
for package in $wanted; do
    is_installed "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get > /dev/null; then
    echo "Without apt-get, install this system's equivalents of:$missing" >&2
    exit 0
fi
echo "Installing$missing" >&2
# One broken package source fails the update, while the others still serve.
apt_get update || true
# shellcheck disable=SC2086
apt_get install --yes --no-install-recommends $missing
