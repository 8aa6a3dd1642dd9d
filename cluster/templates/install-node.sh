#!/usr/bin/env bash
# Installs the checkout that `ray up` has copied to this node: install-node.sh EXTRAS [RUNS]
set -euo pipefail
base=~/.scalebridge

# Nodes that share a home folder take turns.
exec 9>"$base/lock"
flock 9

# A `venv` that fails leaves a Python without pip behind.
fitting='import sys; sys.exit(sys.version_info[:2] != (3, 14) and "Python 3.14 is needed: set PYTHON=")'
if ! "$base/env/bin/python" -c "import pip; $fitting" 2>/dev/null; then
    "${PYTHON:-python3.14}" -c "$fitting"
    "${PYTHON:-python3.14}" -m venv --clear "$base/env"
fi
# A node that joins later must not reinstall under the running ones.
digest=$(cd "$base/source" && find . -type f -not -path '*/__pycache__/*' -print0 | sort -z | xargs -0 cat | cksum)
if [ "$digest $1" != "$(cat "$base/env/installed" 2>/dev/null)" ]; then
    # Built from a copy, because building leaves files behind that would get into the next build.
    copy=$(mktemp -d)
    cp -r "$base/source/." "$copy"
    "$base/env/bin/python" -m pip install --quiet --constraint "$copy/constraints.txt" "${copy}[$1]"
    rm -rf "$copy"
    echo "$digest $1" >"$base/env/installed"
fi

# `ray submit` forwards no environment, so the login shell has to provide it.
cat >"$base/activate" <<END
export PATH="$base/env/bin:\$PATH"
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS=auto RAY_memory_monitor_refresh_ms=0
export SCALEBRIDGE_RUNS="${2:-runs}"
END
# Only for interactive shells that were given a command, as Ray's are: your own logins stay as they were.
hook="[ -z \"\${BASH_EXECUTION_STRING:-}\" ] || [[ \$- != *i* ]] || . $base/activate"
grep -qsF "$base/activate" ~/.bashrc || echo "$hook" >>~/.bashrc
