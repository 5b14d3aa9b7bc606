#!/bin/sh
# Puts Debian 12's backport of QEMU 10 into FOLDER, beside the system's QEMU. With FOLDER/bin first on PATH, it is
# the one that runs. To take a newer backport, delete FOLDER.
# Usage: qemu10.sh FOLDER
set -eu
folder=$1
[ -d "$folder/bin" ] && exit 0
case $(qemu-system-ppc --version 2>/dev/null) in "QEMU emulator version 10."*) exit 0 ;; esac
if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    echo "QEMU 10 can be fetched on Debian 12 only. Here, install it yourself and put it first on PATH." >&2
    exit 1
fi

echo "Fetching QEMU 10 from Debian's backports into $folder"
sh "$(dirname "$0")/debian-unpack.sh" "$folder/root" bookworm-backports main \
    qemu-system-ppc qemu-system-common qemu-system-data qemu-utils seabios
libraries=$(dirname "$(cd "$folder/root" && echo usr/lib/*/qemu)")

# macrig gives QEMU almost no environment, so a wrapper sets what it needs. macrig also knows a QEMU by the hash
# of the program on PATH, so a wrapper lists the packages behind it: a new version must not restore an old state.
wrap() { # PROGRAM ARGUMENTS
    cat >"$folder/bin.new/$1" <<WRAPPER
#!/bin/sh
$(sed 's/^/# /' "$folder/root/packages")
root=\$(readlink -f "\$0") && root=\${root%/bin/*}/root
export LD_LIBRARY_PATH="\$root/$libraries" QEMU_MODULE_DIR="\$root/$libraries/qemu"
exec "\$root/usr/bin/$1" ${2:-} "\$@"
WRAPPER
    chmod +x "$folder/bin.new/$1"
}
mkdir -p "$folder/bin.new"
# Without -L it would boot the system's OpenBIOS.
# shellcheck disable=SC2016
wrap qemu-system-ppc '-L "$root/usr/share/qemu" -L "$root/usr/share/seabios"'
wrap qemu-img
wrap qemu-nbd
mv "$folder/bin.new" "$folder/bin"
