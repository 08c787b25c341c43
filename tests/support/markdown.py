"""The SQL and Python examples of a Markdown page.

A page's `sql` blocks run first, in one psql session. Its `python` blocks then run as one program,
which finds the same database through the PG* variables.

A `text` block right after an example is what the example prints; for psql, without command tags. A
comment on the line before the example relaxes that:

    <!-- example: numbers-vary -->   any numbers will do, as in timings and dates
    <!-- example: output-varies -->  the block must run, and may print anything
    <!-- example: skip -->           the block cannot run here
"""

import re
from dataclasses import dataclass

MODES = (None, "numbers-vary", "output-varies", "skip")
EXAMPLE = re.compile(
    r"(?:^<!-- example: (?P<mode>\S+) -->\n+)?"
    r"^```(?P<language>sql|python)\n(?P<code>(?:(?!```).*\n)*)```$"
    r"(?:\n+```text\n(?P<output>(?:(?!```).*\n)*)```$)?",
    re.MULTILINE,
)
ERROR = re.compile(r"^(ERROR:|FATAL:|invalid command|psql: error|\\\w+: )", re.MULTILINE)


@dataclass
class Example:
    line: int
    mode: str | None
    language: str
    code: str
    output: str | None
    output_span: tuple[int, int]

    def fails_unexpectedly(self, printed):
        return bool(ERROR.search(printed)) and not ERROR.search(self.output or "")

    def shows(self, printed):
        if self.output is None or self.mode == "output-varies":
            return True
        simplify = _without_numbers if self.mode == "numbers-vary" else tidy
        return simplify(self.output) == simplify(printed)


def examples(page):
    """The examples that can run, in order."""
    found = [
        Example(page.count("\n", 0, m.start()) + 1, *m.groups(), m.span("output"))
        for m in EXAMPLE.finditer(page)
    ]
    for example in found:
        assert example.mode in MODES, f"line {example.line}: unknown mode {example.mode}"
    return [example for example in found if example.mode != "skip"]


def tidy(output):
    """psql's output without the trailing blanks that editors remove."""
    return "\n".join(line.rstrip() for line in output.splitlines()).strip("\n") + "\n"


def _without_numbers(output):
    """Column widths follow the numbers, so padding and rules go too."""
    return re.sub(r"[\s-]+", "", re.sub(r"\d+(\.\d+)?(e-?\d+)?", "0", output))
