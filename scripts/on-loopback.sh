#!/usr/bin/env bash
# Runs a command in a network namespace of its own, which has only loopback.
set -euo pipefail
exec unshare --net --map-root-user bash -c 'ip link set lo up && exec "$@"' -- "$@"
