#!/usr/bin/env bash
# Usage: make-venv.sh FOLDER PYTHON PINNED_FILE...
set -euo pipefail
folder=$1 python=$2
shift 2
if [ -z "$python" ]; then
  echo "Rankview needs Python 3.10, 3.11, 3.12 or 3.13, and none was found. Install one." >&2
  exit 1
fi

# uv installs this stack in a minute. It gets its own environment, so none is needed beforehand.
uv=build/uv/bin/uv
if [ ! -x $uv ]; then
  "$python" -m venv build/uv
  build/uv/bin/python -m pip install --quiet uv==0.13.15
fi

echo "Installing the pinned packages into $folder; this takes a few minutes, once." >&2
$uv venv --quiet --clear --python "$python" "$folder"
# Without bytecode, importing TFX takes over a minute.
$uv pip install --quiet --python "$folder" --no-deps --compile-bytecode "${@/#/--requirement=}"
