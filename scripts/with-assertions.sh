#!/usr/bin/env bash
# Runs a command with PG_CONFIG naming a server that was built with assertions, from the source
# package of the Debian or Ubuntu release. A library that was built for its major version fits it.
#
#     scripts/with-assertions.sh 15 python -m pytest
set -euo pipefail
umask 022

(($# >= 2)) || { echo "usage: $0 PG_MAJOR COMMAND..." >&2; exit 2; }
package=postgresql-$1
shift

# The server is built outside the checkout, which the server's account may be unable to enter.
home=${TMPDIR:-/tmp}/vkf_pg-postgres-$EUID
mkdir -p "$home"
[[ -O $home && ! -L $home ]] || { echo "$home belongs to someone else" >&2; exit 1; }
prefix=$home/$package-assertions

build() (
    "$(dirname "$0")/setup.sh" bison flex pkg-config libicu-dev liblz4-dev libxml2-dev zlib1g-dev
    scratch=$(mktemp --directory)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    # Use the system's repositories as source repositories, with package lists of our own.
    mkdir -p lists/partial sources
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
        [[ ! -f $list ]] ||
            sed -E 's/^deb /deb-src /; s/^Types: deb$/Types: deb-src/' "$list" >"sources/${list##*/}"
    done
    apt=(apt-get --quiet -o APT::Sandbox::User=root -o Dir::Cache="$scratch"
        -o Dir::State::Lists="$scratch/lists" -o Dir::Etc::SourceList=/dev/null
        -o Dir::Etc::SourceParts="$scratch/sources")
    # One broken repository fails the update, though another may have the package.
    "${apt[@]}" update || true
    "${apt[@]}" source --download-only "$package"
    tar --extract --strip-components 1 --file ./*.orig.tar.*[^c]
    ./configure --quiet --prefix "$prefix" --enable-cassert --without-readline \
        --with-icu --with-lz4 --with-libxml CFLAGS=-O1
    MAKELEVEL=0 MAKEFLAGS='' make --silent --jobs "$(nproc)" install-world-bin
    touch "$prefix/complete"
)

[[ -e $prefix/complete ]] || build >&2
PG_CONFIG=$prefix/bin/pg_config exec "$@"
