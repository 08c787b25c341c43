"""Prints the packages' copyright file: our licence, and those of the crates in the library.

The arguments are cargo's options that choose the features.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Crate = dict[str, Any]

LICENCE_FILE = re.compile("(un)?licen[cs]e|copying|copyright|notice|authors", re.IGNORECASE)
MIT_TERMS = "Permission is hereby granted, free of charge"
# Debian's policy has a package point to these texts, which every system has.
COMMON_LICENCES = {
    "Apache-2.0": r"Apache License\s+Version 2\.0, January 2004.*?(END OF TERMS AND CONDITIONS|\Z)",
    "GPL-2": r"GNU GENERAL PUBLIC LICENSE\s+Version 2, June 1991.*",
}
RULE = "\n\n" + "-" * 79 + "\n\n"


def output(*command: str) -> str:
    return subprocess.check_output(command, encoding="utf-8").strip()


def linked_crates(features: list[str]) -> list[Crate]:
    options = ["--locked", *features]
    # The metadata alone would count in what only macros and build scripts use.
    tree = output("cargo", "tree", "--edges=normal,no-proc-macro", "--prefix=none", *options)
    linked = {(words[0], words[1]) for words in map(str.split, tree.splitlines()[1:])}
    platform = "--filter-platform=" + output("rustc", "--print=host-tuple")
    metadata = json.loads(output("cargo", "metadata", "--format-version=1", platform, *options))
    crates = {(crate["name"], "v" + crate["version"]): crate for crate in metadata["packages"]}
    return [crates[key] for key in sorted(linked)]


def read(file: Path) -> str:
    text = file.read_text(encoding="utf-8", errors="replace")
    for name, pattern in COMMON_LICENCES.items():
        pointer = f"[The terms are in /usr/share/common-licenses/{name}.]"
        text = re.sub(pattern, pointer, text, flags=re.DOTALL)
    return text.strip()


def licence_texts(crate: Crate) -> list[str]:
    folder = Path(crate["manifest_path"]).parent
    found = [entry for entry in folder.iterdir() if LICENCE_FILE.match(entry.name)]
    files = sorted(file for entry in found for file in [entry, *entry.glob("*")] if file.is_file())
    if files:
        return [read(file) for file in files]

    if "MIT" not in crate["license"].split(" OR "):
        sys.exit(f"{crate['name']} has no licence file, and its terms are {crate['license']}")
    source = "\n".join(read(file) for file in folder.glob("src/lib.rs"))
    holders = re.findall(r"(?m)^//.*?((?:Portions )?Copyright .*)", source)
    holders = holders or [f"Copyright {author}" for author in crate["authors"]]
    return ["\n".join([*holders, "", "Under the MIT licence, whose terms this file quotes."])]


def describe(crate: Crate) -> str:
    lines = [f"{crate['name']} {crate['version']}: {crate['license']}"]
    lines += [f"    {detail}" for detail in (crate["repository"], *crate["authors"]) if detail]
    return "\n".join(lines)


def main() -> None:
    crates = linked_crates(sys.argv[1:])
    users = defaultdict(list)
    for crate in crates:
        for text in licence_texts(crate):
            users[text].append(f"{crate['name']} {crate['version']}")
    if not any(MIT_TERMS in text for text in users):
        sys.exit("no crate has the text of the MIT licence")

    sections = [
        "vkf_pg is under the PostgreSQL licence.\n\n" + read(Path("LICENSE")),
        "The library contains Rust's standard library, copyright The Rust Project\n"
        "Developers, under MIT OR Apache-2.0. It also contains these crates, each with\n"
        "its licence, source and authors. Their notices follow.",
        "\n".join(map(describe, crates)),
        *("\n".join(f"For {n}:" for n in names) + f"\n\n{text}" for text, names in users.items()),
    ]
    sys.stdout.buffer.write(f"{RULE.join(sections)}\n".encode())


if __name__ == "__main__":
    main()
