#!/usr/bin/env bash
# Usage: make-venv.sh FOLDER PYTHON_VERSION PINNED_FILE...
set -euo pipefail
folder=$1 version=$2
shift 2

# uv installs this stack in a minute. It gets its own environment, so none is needed beforehand.
uv=build/uv/bin/uv
if [ ! -x $uv ]; then
  python3 -m venv build/uv
  build/uv/bin/python -m pip install --quiet uv==0.13.15
fi

# pyenv hides the versions that are not selected. Failing these, uv finds or downloads one.
python=$version
for candidate in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version".*/bin/python; do
  if "$candidate" -c "" 2>/dev/null; then
    python=$(command -v "$candidate")
    break
  fi
done

echo "Installing the pinned packages into $folder; this takes a few minutes, once." >&2
$uv venv --quiet --clear --python "$python" "$folder"
# Without bytecode, importing TFX takes over a minute.
$uv pip install --quiet --python "$folder" --no-deps --compile-bytecode "${@/#/--requirement=}"
