#!/usr/bin/env bash
# Builds an earlier commit into a folder, as `make build` does the current one:
#
#     scripts/build-release.sh [--optimised] COMMIT FOLDER CARGO_OPTION...
#
# Only a benchmark needs the optimisation, which takes minutes.
set -euo pipefail

flags=(-C opt-level=0 -C lto=off)
if [ "$1" = --optimised ]; then
    flags=()
    shift
fi
commit=$1 folder=$2
shift 2
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "the git history lacks $commit, so it is not built" >&2
    exit 0
fi

source=$folder-source
rm -rf "$folder" "$source" && mkdir -p "$folder" "$source"
git archive "$commit" | tar -x -m -C "$source"
# The build shares the compiled dependencies. The library is renamed, or it would replace the
# current one.
sed -i 's/^\[lib\]$/&\nname = "released"/' "$source/Cargo.toml"
library=$(cargo rustc --manifest-path "$source/Cargo.toml" --lib --crate-type cdylib "$@" \
    --message-format json-render-diagnostics -- "${flags[@]}" |
    grep -o '[^"]*/libreleased\.so')

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$source/Cargo.toml")
cat "$source"/sql/install/*.sql | install -m 644 /dev/stdin "$folder/vkf_pg--$version.sql"
install -m 644 "$source/vkf_pg.control" "$folder"
install -m 755 "$library" "$folder/vkf_pg.so"
rm -r "$source"
