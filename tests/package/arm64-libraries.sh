#!/bin/sh
# Unpacks Debian's arm64 builds of our libraries into a folder. apt gets a state of its own there,
# so this needs no root and leaves the system's packages alone.
set -eu
mkdir -p "$1/apt/lists/partial"
cd "$1/apt"
: > status

apt_get() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$PWD" \
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status="$PWD/status" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

apt_get update
apt_get download libsqlite3-0 libsqlite3-dev libyajl2 libyajl-dev libcsv3 libcsv-dev zlib1g \
    zlib1g-dev libncursesw6 libtinfo6 libncurses-dev libstdc++6 libcmocka0 libcmocka-dev uthash-dev
for package in *.deb; do
    dpkg-deb --extract "$package" ..
done
cd ..
rm -r apt
