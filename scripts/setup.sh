#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, and any further ones that are named.
# No cluster is created, started, stopped or upgraded.
set -euo pipefail

readonly OLDEST=15 NEWEST=18
readonly NO_CLUSTER=/etc/postgresql-common/createcluster.d/zz-vkf_pg.conf
readonly SERVICE_POLICY=/usr/sbin/policy-rc.d
pg_config=${PG_CONFIG:-pg_config}
temporary_files=()
lists_are_fresh=false

fail() {
    echo "setup: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_supported() {
    ((${1:-0} >= OLDEST && ${1:-0} <= NEWEST))
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

update_lists() {
    "$lists_are_fresh" || as_root apt-get update --quiet >&2
    lists_are_fresh=true
}

# Writes a file for the time of this script, unless the administrator has one.
put_temporarily() {
    local mode=$1 path=$2 text=$3
    [[ ! -e $path ]] || return 0
    temporary_files+=("$path")
    as_root mkdir -p "$(dirname "$path")"
    as_root tee "$path" >/dev/null <<<"$text"
    as_root chmod "$mode" "$path"
}

clean_up() {
    ((${#temporary_files[@]} == 0)) || as_root rm -f "${temporary_files[@]}"
}

install_missing() {
    local package plan missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "setup: installing ${missing[*]}" >&2
    update_lists
    local install=(apt-get install --yes --quiet --no-install-recommends --no-remove "${missing[@]}")
    plan=$("${install[@]}" --simulate)
    if grep -Eq '^Inst postgresql-[0-9]+ \[' <<<"$plan"; then
        fail "that would upgrade and restart your server. When it suits you, run: ${install[*]}"
    fi
    put_temporarily 644 "$NO_CLUSTER" 'create_main_cluster = false'
    put_temporarily 755 "$SERVICE_POLICY" $'#!/bin/sh\nexit 101'
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 "${install[@]}"
}

# Sets `major` to the version that is installed, or else to the distribution's, or else to ours.
choose_version() {
    major=$("$pg_config" --version 2>/dev/null | sed -E 's/[^0-9]*([0-9]+).*/\1/') || true
    is_supported "$major" && return
    [[ $pg_config == pg_config ]] || fail "$pg_config is not of PostgreSQL $OLDEST to $NEWEST"

    update_lists
    major=$(apt-cache depends postgresql | sed -En 's/.*Depends: postgresql-([0-9]+)$/\1/p')
    is_supported "$major" && return

    major=$OLDEST
    echo "setup: adding the PostgreSQL project's repository, which has version $major" >&2
    install_missing postgresql-common ca-certificates gnupg
    as_root /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
}

command -v cargo >/dev/null || fail "cargo is not on the PATH: install Rust first"
# Elsewhere the user provides what docs/install.md lists.
command -v apt-get >/dev/null || exit 0

trap clean_up EXIT
choose_version
packages=(build-essential libclang-dev python3-venv "$@")
bindir=$("$pg_config" --bindir 2>/dev/null) || true
if [[ -z $bindir || $bindir == /usr/lib/postgresql/* ]]; then
    packages+=("postgresql-$major" "postgresql-server-dev-$major" "postgresql-$major-cron")
fi
install_missing "${packages[@]}"
