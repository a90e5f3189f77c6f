# Sourced by the other scripts. `use_venv EXTRAS` makes .venv, or brings it up to date.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv="$root/.venv"
case $OSTYPE in
    msys* | cygwin*) programs="$venv/Scripts" default_python=python ;; # Git Bash on Windows
    *) programs="$venv/bin" default_python=python3 ;;
esac

# Checks the version first, since a .venv of the wrong one would be used from then on.
make_venv() {
    local python=${PYTHON:-$default_python}
    if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'; then
        echo "neuroevo needs Python 3.11 to 3.14, and $python is none of them." \
            "Name one, as in PYTHON=python3.12 $0" >&2
        exit 2
    fi
    "$python" -m venv "$venv"
}

use_venv() {
    local extras=${1:-} stamp wanted
    stamp="$venv/installed-${extras:-base}"
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    [ -x "$programs/pip" ] || make_venv
    echo "Installing neuroevo into $venv. The first time takes a few minutes." >&2
    (cd "$root" && "$programs/python" -m pip install --quiet --constraint constraints.txt \
        --editable ".${extras:+[$extras]}") >&2
    echo "$wanted" >"$stamp"
}
