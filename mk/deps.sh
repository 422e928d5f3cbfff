#!/bin/sh
# Installs what lop2's CPU and MPI variants and its tests need, and any further packages given as arguments.
set -eu
cd "$(dirname "$0")/.."

packages="build-essential gfortran pkg-config cmake git python3 libclang-dev libopenmpi-dev openmpi-bin libhdf5-dev libhdf5-openmpi-dev
    python3-pytest python3-pytest-xdist python3-pytest-timeout $*"

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "make deps knows only apt. Install your system's counterparts of: $packages" >&2
        exit 1
    fi
    missing=
    for package in $packages; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    sudo=
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || { echo "As root, run: apt-get install$missing" >&2; exit 1; }
        sudo=sudo
    fi
    $sudo apt-get update -qq
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

# Debian's Rust is too old, and a toolchain is the user's to choose, so this only says what is needed.
check_rust() {
    PATH=$PATH:$HOME/.cargo/bin
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    present=$(cargo --version 2>/dev/null | cut -d' ' -f2)
    if [ "$(printf '%s\n' "$needed" "$present" | sort -V | head -n 1)" != "$needed" ]; then
        echo "lop2 needs Rust $needed or later, and found ${present:-none}. Install it from https://rustup.rs" >&2
        exit 1
    fi
}

install_packages
check_rust
echo "Everything that lop2 needs is installed."
