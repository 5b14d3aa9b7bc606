#!/bin/sh
# Puts Apple's fsck_hfs and newfs_hfs into FOLDER/sbin, unless the system has them. The tests check the volumes
# that macrig writes with them. Where they cannot be fetched, those checks are skipped.
# Usage: hfsprogs.sh FOLDER
set -eu
folder=$1
PATH=$PATH:/usr/sbin:/sbin:$folder/sbin
command -v fsck.hfsplus >/dev/null && exit 0
if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    echo "hfsprogs can be fetched on Debian 12 only. Without it, the tests that use Apple's fsck_hfs are skipped." >&2
    exit 0
fi

echo "Fetching hfsprogs into $folder. It is Apple's code, under the APSL 2.0, from Debian's non-free."
sh "$(dirname "$0")/debian-unpack.sh" "$folder" bookworm non-free hfsprogs
