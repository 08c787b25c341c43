"""The examples of the README and the manual run, and print what their pages show."""

import re
import subprocess
import sys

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


def run_python(program, server):
    """What a program prints. Any exception or warning in it fails the test."""
    command = [sys.executable, "-W", "error", "-"]
    done = subprocess.run(
        command, input=program, env=server.environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_examples(found, installation, new_cluster):
    """What each example prints."""

    def joined(language, separate):
        return "".join(f"{it.code}{separate}\n" for it in found if it.language == language)

    script = joined("sql", f"\\echo '{SEPARATOR}'")
    program = joined("python", f"print('{SEPARATOR}')")
    server = server_for(script, installation, new_cluster)
    printed = {"sql": server.psql(script), "python": program and run_python(program, server)}
    outputs = {language: text.split(f"{SEPARATOR}\n")[:-1] for language, text in printed.items()}
    assert sum(map(len, outputs.values())) == len(found), f"the examples ended early: {printed}"
    return [outputs[example.language].pop(0) for example in found]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=name_of
)
def test_page(page, installation, new_cluster, pytestconfig):
    text = page.read_text()
    found = examples(text)
    outputs = run_examples(found, installation, new_cluster)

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


def test_the_index_names_every_public_object():
    listed = (ROOT / "tests/expected/public_objects.out").read_text()
    public = set(re.findall(r"(?m)^(?:type |view )?(vkf[_.]\w+)", listed))
    index = (ROOT / "docs/reference/functions.md").read_text()
    assert set(re.findall(r"`(vkf[_.]\w+)`", index)) == public
