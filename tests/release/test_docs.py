"""The SQL examples of the README and the manual run, and print what their pages show."""

import re

import pytest

from support import ROOT
from support.markdown import examples, tidy

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
SEPARATOR = "-- end of example --"


def name_of(page):
    return str(page.relative_to(ROOT).with_suffix("")).removeprefix("docs/")


def server_for(script, installation, new_cluster):
    """A server of the page's own, with the extensions that it uses and does not create."""
    server = new_cluster(start=False)
    extensions = ["vkf_pg"]
    if re.search(r"\bcron\.|pg_cron", script):
        if not installation.has_extension("pg_cron"):
            pytest.skip("needs pg_cron, which this PostgreSQL installation lacks")
        server.preload_cron()
        extensions.append("pg_cron")
    server.start()
    for name in extensions:
        if not re.search(rf"CREATE EXTENSION (IF NOT EXISTS )?{name}", script):
            server.run("psql", "--no-psqlrc", "--command", f"CREATE EXTENSION {name}")
    return server


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=name_of
)
def test_page(page, installation, new_cluster, pytestconfig):
    text = page.read_text()
    found = examples(text)
    script = "".join(f"{example.sql}\\echo '{SEPARATOR}'\n" for example in found)
    *outputs, _ = server_for(script, installation, new_cluster).psql(script).split(f"{SEPARATOR}\n")

    problems = []
    # Backwards, so that an update leaves the positions of the remaining examples valid.
    for example, printed in reversed(list(zip(found, outputs, strict=True))):
        place = f"{name_of(page)}:{example.line}"
        if example.fails_unexpectedly(printed):
            problems.append(f"{place} fails:\n{printed}")
        elif pytestconfig.getoption("update"):
            if example.output == "" or not example.shows(printed):
                start, end = example.output_span
                text = text[:start] + tidy(printed) + text[end:]
                page.write_text(text)
        elif not example.shows(printed):
            problems.append(f"{place} shows:\n{example.output}but prints:\n{printed}")
    if problems:
        pytest.fail("\n".join(reversed(problems)), pytrace=False)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
