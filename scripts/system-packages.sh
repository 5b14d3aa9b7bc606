#!/bin/sh
# Installs the programs that are missing: for `run`, QEMU; for `test`, also what the tests compare against;
# for `firefox`, also Firefox; for `linux`, also what builds the Linux guest, on Debian 12.
set -eu

apt_packages="" brew_packages=""

# need COMMAND DEBIAN-PACKAGES HOMEBREW-PACKAGE
need() {
    command -v "$1" >/dev/null 2>&1 && return
    apt_packages="$apt_packages $2" brew_packages="$brew_packages${3:+ $3}"
}

need qemu-system-ppc qemu-system-ppc qemu
need qemu-img qemu-utils
if command -v apt-get >/dev/null 2>&1; then
    [ -e /usr/share/seabios/vgabios-stdvga.bin ] || apt_packages="$apt_packages seabios"
    "${PYTHON:-python3}" -c "import ensurepip" 2>/dev/null || apt_packages="$apt_packages python3-venv"
fi
if [ "$1" = test ]; then
    need hmount hfsutils hfsutils
    need 7zz 7zip sevenzip
    need xorriso xorriso xorriso
    need unar unar unar
    need cc "gcc libc6-dev"
    need cmake cmake cmake
    need git git
    need ps procps
    need openssl openssl
    [ -d "/Applications/Google Chrome.app" ] || need chromium chromium google-chrome
fi
if [ "$1" = firefox ]; then
    [ -d /Applications/Firefox.app ] || command -v firefox >/dev/null 2>&1 || need firefox-esr firefox-esr firefox
fi
if [ "$1" = linux ]; then
    for package in gcc libc6-dev make flex bison bc xz-utils hfsutils parted \
        gcc-powerpc-linux-gnu libc6-dev-powerpc-cross linux-source-6.1; do
        dpkg-query --status "$package" 2>/dev/null | grep -qx "Status: .* installed" || apt_packages="$apt_packages $package"
    done
fi

[ -n "$apt_packages" ] || exit 0
# shellcheck disable=SC2086
if command -v apt-get >/dev/null 2>&1; then
    echo "Installing with apt:$apt_packages"
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $apt_packages >/dev/null
elif command -v brew >/dev/null 2>&1; then
    echo "Installing with Homebrew:$brew_packages"
    brew install $brew_packages
else
    echo "There is no apt or Homebrew here. Install what Debian calls:$apt_packages" >&2
    exit 1
fi
