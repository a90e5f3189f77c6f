# Sourced by the other scripts. `use_venv EXTRAS` makes .venv, or brings it up to date.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv="$root/.venv"

use_venv() {
    local extras=${1:-} stamp wanted
    stamp="$venv/installed-${extras:-base}"
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing neuroevo into $venv. The first time takes a few minutes." >&2
    [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
    (cd "$root" && .venv/bin/python -m pip install --quiet --constraint constraints.txt \
        --editable ".${extras:+[$extras]}") >&2
    echo "$wanted" >"$stamp"
}
