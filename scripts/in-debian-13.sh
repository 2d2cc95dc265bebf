#!/usr/bin/env bash
# Usage: in-debian-13.sh FOLDER COMMAND...
#
# Runs a command on TFX 1.21, whose wheels need a newer glibc than Debian 12 has. FOLDER gets a
# Debian 13 system with the pinned packages. It needs root, debootstrap, and a .venv-current on
# Python 3.13, whose build of Rankview's C++ it uses.
set -euo pipefail
clone=$PWD system=$PWD/$1
shift
pins=constraints/current-tfx.txt
packages=$system/opt/venv/lib/python3.13/site-packages

if ! .venv-current/bin/python -c 'import sys; sys.exit(sys.version_info[:2] != (3, 13))'; then
  echo "Debian 13 has Python 3.13, and .venv-current another. Install 3.13, and remove that folder." >&2
  exit 1
fi
if [ ! -e "$system/.bootstrapped" ]; then
  echo "Installing Debian 13 into $system; this takes a few minutes, once." >&2
  debootstrap --variant=minbase --include=python3-venv,libgomp1,curl trixie "$system" >/dev/null
  touch "$system/.bootstrapped"
fi
if ! cmp --silent $pins "$system/.pinned"; then
  chroot "$system" /usr/bin/python3 -m venv --clear --without-pip /opt/venv
  build/uv/bin/uv pip install --quiet --no-deps --compile-bytecode --python .venv-current \
    --python-platform x86_64-manylinux_2_39 --target "$packages" --requirement $pins
  cp $pins "$system/.pinned"
fi
echo /clone >"$packages/rankview.pth"

# The mounts exist only for this command.
mkdir -p "$system/clone"
exec unshare --mount bash -ec '
  mount --rbind /dev "$1/dev"
  mount --rbind /proc "$1/proc"
  mount --bind "$2" "$1/clone"
  exec chroot "$1" env --chdir=/clone PATH=/opt/venv/bin:/usr/bin TMPDIR=/tmp "${@:3}"
' - "$system" "$clone" "$@"
