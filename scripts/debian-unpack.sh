#!/bin/sh
# Unpacks Debian packages, and those of their dependencies that the system lacks, into FOLDER. It is for suites
# and components that the system does not use: apt's settings and the installed packages stay as they are.
# Usage: debian-unpack.sh FOLDER SUITE COMPONENT PACKAGE...       FOLDER/packages lists what was unpacked.
set -eu
folder=$1 suite=$2 component=$3
shift 3
release=${suite%%-*}

# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" "Component: main" | head -n 1)
if [ -z "$mirror" ]; then
    echo "apt has no source for Debian $release, so there is no mirror to fetch $suite $component from." >&2
    exit 1
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state" # apt downloads as a user of its own.
mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/no-sources"
source="deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror"
printf '%s\n' "$source $release main" "$source $suite $component" >"$state/sources.list"

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/no-sources" \
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o Debug::NoLocking=true "$@"
}
private_apt update --error-on=any
private_apt install --download-only --reinstall --no-install-recommends --target-release "$suite" "$@"

rm -rf "$folder"
mkdir -p "$folder"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
(cd "$state/archives" && sha256sum -- *.deb) >"$folder/packages"
