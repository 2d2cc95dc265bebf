#!/usr/bin/env bash
# Usage: find-python.sh VERSION...   Prints the path of the first of these Pythons that is installed.
for version in "$@"; do
  # pyenv hides the versions that are not selected.
  for candidate in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version".*/bin/python python3; do
    "$candidate" -c "import sys; assert sys.version.startswith('$version.'); print(sys.executable)" \
      2>/dev/null && exit
  done
done
exit 1
