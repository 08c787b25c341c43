#!/usr/bin/env bash
# Packs the files under TREE, laid out as `make install DESTDIR=TREE` does, as a tarball and a .deb.
set -euo pipefail
umask 022

(($# == 4)) || { echo "usage: $0 TREE OUTPUT_FOLDER VERSION PG_MAJOR" >&2; exit 2; }
tree=$(realpath "$1") output=$2 version=$3 major=$4
package=postgresql-$major-vkf-pg
architecture=$(dpkg --print-architecture)

# dpkg-shlibdeps wants to run in a source package.
library_dependencies() (
    source_package=$(mktemp --directory)
    trap 'rm -r "$source_package"' EXIT
    cd "$source_package"
    install -D /dev/null debian/control
    dpkg-shlibdeps -O --warnings=0 "$(find "$tree" -name vkf_pg.so)" | cut -d= -f2-
)

mkdir -p "$output"
find "$tree" -name vkf_pg.so -exec strip --strip-unneeded {} +
install -D -m 644 LICENSE "$tree/usr/share/doc/$package/copyright"
gzip -9 --no-name <CHANGELOG.md >"$tree/usr/share/doc/$package/changelog.gz"

# Files only: unpacking must not change the owners and modes of the system's folders.
find "$tree" -type f -printf '%P\n' | sort |
    tar --create --gzip --owner=0 --group=0 --directory "$tree" --files-from - \
        --file "$output/vkf_pg-$version-pg$major-linux-$architecture.tar.gz"

libraries=$(library_dependencies)
size=$(du --summarize --block-size=1K "$tree" | cut -f1)
install -D -m 644 /dev/stdin "$tree/DEBIAN/control" <<CONTROL
Package: $package
Version: $version-1
Architecture: $architecture
Maintainer: The vkf_pg authors
Installed-Size: $size
Depends: postgresql-$major, $libraries
Suggests: postgresql-$major-cron
Section: database
Priority: optional
Description: readable rules and Formal Concept Analysis for PostgreSQL $major
 Learns rules from table rows, predicts and explains with them in SQL, and
 answers exact queries about concepts, hypotheses and diagnostic tests.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$output"
