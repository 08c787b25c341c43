#!/usr/bin/env bash
# Runs a command with PG_CONFIG naming conda-forge's build of a PostgreSQL version:
#
#     scripts/with-postgres.sh 18 make test-sql
set -euo pipefail
umask 022

(($# >= 2)) || { echo "usage: $0 PG_MAJOR COMMAND..." >&2; exit 2; }
major=$1
shift

# Each checkout has its own installation, outside the checkout, which the server's account may be
# unable to enter. The path stays the same between runs, or cargo would generate its bindings again.
home=${TMPDIR:-/tmp}/vkf_pg-postgres-$EUID
mkdir -p "$home"
[[ -O $home && ! -L $home ]] || { echo "$home belongs to someone else" >&2; exit 1; }
prefix=$home/$major-$(pwd | cksum | cut -d' ' -f1)

export PG_CONFIG=$prefix/bin/pg_config VKF_PRIVATE_POSTGRES=1
if [[ ! -x $PG_CONFIG ]]; then
    micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge "postgresql=$major" pgvector
    # These builds were configured against an old glibc, which still had this header.
    echo '#include <locale.h>' >"$prefix/include/server/xlocale.h"
fi
exec "$@"
