#!/usr/bin/env bash
# Packs the files under TREE, laid out as `make install DESTDIR=TREE` does, as a tarball and a .deb.
set -euo pipefail
umask 022
export LC_ALL=C

(($# == 4)) || { echo "usage: $0 TREE OUTPUT_FOLDER VERSION PG_MAJOR" >&2; exit 2; }
tree=$(realpath "$1") output=$2 version=$3 major=$4
package=postgresql-$major-vkf-pg
documents=$tree/usr/share/doc/$package
library=$(find "$tree" -name vkf_pg.so)
architecture=$(dpkg --print-architecture)

# Debian wants a maintainer's name and address. This prints those of whoever builds the package.
builder() {
    local name=${DEBFULLNAME:-} address=${DEBEMAIL:-}
    if [[ $address =~ ^(.+)\ \<(.+)\>$ ]]; then
        name=${name:-${BASH_REMATCH[1]}} address=${BASH_REMATCH[2]}
    fi
    name=${name:-$(git config user.name 2>/dev/null)}
    address=${address:-$(git config user.email 2>/dev/null)}
    [[ -n $name && $address == ?*@?* ]] && echo "$name <$address>"
}

# dpkg-shlibdeps wants to run in a source package.
library_dependencies() (
    source_package=$(mktemp --directory)
    trap 'rm -r "$source_package"' EXIT
    cd "$source_package"
    install -D /dev/null debian/control
    dpkg-shlibdeps -O --warnings=0 "$library" | cut -d= -f2-
)

compress() {
    gzip -9 --no-name >"$documents/$1.gz"
}

files() {
    find "$tree" -path "$tree/DEBIAN" -prune -o -type f -printf '%P\n' | sort
}

maintainer=$(builder) || {
    echo "package: set DEBFULLNAME and DEBEMAIL, or git's user.name and user.email" >&2
    exit 1
}

mkdir -p "$output" "$documents" "$tree/DEBIAN"
strip --strip-unneeded --remove-section=.comment --remove-section=.note "$library"
chmod 644 "$library"

python3 scripts/notices.py --no-default-features --features "pg$major" >"$documents/copyright"
# rustup's toolchains list the notices of the code that the standard library itself contains.
rust_notices=$(rustc --print sysroot)/share/doc/rust/COPYRIGHT-library.html
[[ ! -e $rust_notices ]] || compress copyright-rust.html <"$rust_notices"
compress changelog <CHANGELOG.md
compress changelog.Debian <<CHANGELOG
vkf-pg ($version-1) unstable; urgency=medium

  * Package vkf_pg $version for PostgreSQL $major. See changelog.gz.

 -- $maintainer  $(date --utc --rfc-email --date "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
CHANGELOG

# Files only: unpacking must not change the owners and modes of the system's folders.
files | tar --create --gzip --owner=0 --group=0 --directory "$tree" --files-from - \
    --file "$output/vkf_pg-$version-pg$major-linux-$architecture.tar.gz"

libraries=$(library_dependencies)
size=$(du --summarize --apparent-size --block-size=1K "$tree" | cut -f1)
files | (cd "$tree" && xargs --delimiter '\n' md5sum) >"$tree/DEBIAN/md5sums"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: $package
Source: vkf-pg
Version: $version-1
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $size
Depends: postgresql-$major, $libraries
Suggests: postgresql-$major-cron
Section: database
Priority: optional
Description: readable rules and Formal Concept Analysis for PostgreSQL $major
 This extension learns rules from table rows, and predicts and explains with
 them in SQL. It also answers exact queries about concepts, hypotheses and
 diagnostic tests.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$output"
