#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, and any further ones that are named.
# No cluster is created, started, stopped or upgraded. The server's headers and pg_cron are only
# unpacked into $VKF_UNPACKED, since installing them can upgrade the server.
set -euo pipefail
umask 022

readonly OLDEST=15 NEWEST=18
readonly ROOT=${DPKG_ROOT:-}
readonly MARK="# Temporary: vkf_pg's set-up removes this file when it ends."
pg_config=${PG_CONFIG:-pg_config}
temporary_files=()
lists_are_fresh=false
private_lists=()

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

# One broken repository fails the update, though the others may have all that we need.
update_failed() {
    echo "setup: going on with the package lists that could be fetched" >&2
}

# Updates apt's package lists, once. The arguments name the packages for an error message.
prepare_apt() {
    ! "$lists_are_fresh" || return 0
    as_root true || fail "ask an administrator to install: $*"
    as_root apt-get update --quiet >&2 || update_failed
    lists_are_fresh=true
}

# Writes a file that lasts until this script ends, unless the administrator already has that file.
put_temporarily() {
    local mode=$1 path=$2 text=$3
    # The mark identifies a file that a killed run left behind.
    [[ ! -e $path ]] || grep -qsxF "$MARK" "$path" || return 0
    temporary_files+=("$path")
    printf '%s\n' "$text" "$MARK" >"$scratch/file"
    as_root install -D -m "$mode" "$scratch/file" "$path"
}

clean_up() {
    rm -rf "$scratch"
    ((${#temporary_files[@]} == 0)) || as_root rm -f "${temporary_files[@]}"
}

# Prints apt's preferences, after a pin that holds each installed server at its release.
preferences() {
    local server file=
    eval "$(apt-config shell file Dir::Etc::Preferences/f)"
    for server in $(dpkg-query --show --showformat '${Package}\n' 'postgresql-??' 2>/dev/null); do
        is_installed "$server" || continue
        printf 'Package: %s\nPin: release a=now\nPin-Priority: 1001\n\n' "$server"
    done
    [[ ! -r $file ]] || cat "$file"
}

install_missing() {
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "setup: installing ${missing[*]}" >&2
    prepare_apt "${missing[@]}"
    put_temporarily 644 "$ROOT/etc/postgresql-common/createcluster.d/zz-vkf_pg.conf" \
        'create_main_cluster = false'
    put_temporarily 755 "$ROOT/usr/sbin/policy-rc.d" $'#!/bin/sh\nexit 101'
    preferences >"$scratch/preferences"
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install --yes --quiet --no-install-recommends --no-remove \
        -o Dir::Etc::Preferences="$scratch/preferences" -o DPkg::Lock::Timeout=300 \
        "${missing[@]}" >&2
}

# Runs apt-get for work that needs no root. apt's sandbox account could not write to our folder.
fetch() (
    cd "$scratch"
    apt-get --quiet -o APT::Sandbox::User=root "${private_lists[@]}" "$@" >&2
)

# Takes the given version of a package if apt still offers it, or else the newest.
unpack_missing() {
    local package=$1 version=${2:-}
    local marker=${VKF_UNPACKED:?is not set: run this through make}/$package.unpacked
    if is_installed "$package" || [[ -e $marker ]]; then return; fi

    echo "setup: unpacking $package into $VKF_UNPACKED" >&2
    if ! "$lists_are_fresh"; then
        mkdir -p "$scratch/lists/partial"
        private_lists=(-o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch")
        fetch update || update_failed
        lists_are_fresh=true
    fi
    { [[ -n $version ]] && fetch download "$package=$version" 2>/dev/null; } ||
        fetch download "$package" || fail "apt cannot fetch $package"
    mkdir -p "$VKF_UNPACKED"
    dpkg-deb --extract "$scratch/$package"_*.deb "$VKF_UNPACKED"
    touch "$marker"
}

# Sets `major` to the installed version, or else to the distribution's, or else to $OLDEST.
choose_version() {
    major=$("$pg_config" --version 2>/dev/null | sed 's/[^0-9]*\([0-9]*\).*/\1/') || true
    is_supported "$major" && return
    # Debian's pg_config answers for the newest version, so adding an older one would not help.
    if [[ $pg_config != pg_config ]] || ((${major:-0} > NEWEST)); then
        fail "$pg_config is not of PostgreSQL $OLDEST to $NEWEST: set PG_CONFIG to one that is"
    fi

    prepare_apt "PostgreSQL $OLDEST to $NEWEST," "${tools[@]}"
    # Unlike the output of `apt-cache depends`, a package's record is never translated.
    major=$(apt-cache show --no-all-versions postgresql |
        sed -En 's/^Depends:.* postgresql-([0-9]+).*/\1/p') || true
    [[ -n $major ]] || fail "apt knows no package postgresql: check its sources and the network"
    is_supported "$major" && return

    major=$OLDEST
    echo "setup: adding the PostgreSQL project's repository, which has version $major" >&2
    install_missing postgresql-common ca-certificates gnupg
    as_root "$ROOT/usr/share/postgresql-common/pgdg/apt.postgresql.org.sh" -y >&2
}

command -v cargo >/dev/null || fail "cargo is not on the PATH: install Rust first"
# Elsewhere the user provides what docs/guides/install.md lists.
command -v apt-get >/dev/null || exit 0

scratch=$(mktemp --directory)
trap clean_up EXIT
tools=(build-essential libclang-dev python3-venv "$@")
choose_version
bindir=$("$pg_config" --bindir 2>/dev/null) || true
if [[ -n $bindir && $bindir != /usr/lib/postgresql/* ]]; then
    # A server that apt did not install has its own headers.
    install_missing "${tools[@]}"
else
    install_missing "${tools[@]}" "postgresql-$major"
    release=$(dpkg-query --show --showformat '${Version}' "postgresql-$major")
    unpack_missing "postgresql-server-dev-$major" "$release"
    unpack_missing "postgresql-$major-cron"
fi
