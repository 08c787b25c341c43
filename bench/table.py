"""Markdown tables of measurements and their targets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

T = TypeVar("T", bound="Table")


class Table:
    """Prints itself when its `with` block ends, also when that block fails."""

    failures: ClassVar[list[str]] = []

    def __init__(self, title: str, *columns: str) -> None:
        self._title = title
        self._rows = [columns, ("---",) * len(columns)]

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *_exception: object) -> None:
        lines = "\n".join(f"| {' | '.join(row)} |" for row in self._rows)
        print(f"### {self._title}\n\n{lines}\n", flush=True)

    def add(self, *cells: object) -> None:
        blanks = ("",) * (len(self._rows[0]) - len(cells))
        self._rows.append((*map(str, cells), *blanks))

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """A failure in the block becomes a row, and the run goes on."""
        try:
            yield
        except Exception as error:
            self.add(work, f"failed: {' '.join(str(error).split())}")
            self.failures.append(work)


class Ratios(Table):
    """Each row compares two times, given in seconds."""

    def __init__(self, title: str) -> None:
        super().__init__(title, "work", "time", "against", "its time", "ratio", "target")

    def speedup(
        self, work: str, ours: float, against: str, theirs: float, at_least: float | None = None
    ) -> None:
        ratio = theirs / ours
        goal = "" if at_least is None else target(f"at least {at_least:g}x", ratio >= at_least)
        self.add(work, duration(ours), against, duration(theirs), f"{ratio:.2f}x as fast", goal)

    def cost(
        self, work: str, ours: float, against: str, theirs: float, at_most: float | None = None
    ) -> None:
        ratio = ours / theirs
        goal = "" if at_most is None else target(f"at most {at_most:g}x", ratio <= at_most)
        self.add(work, duration(ours), against, duration(theirs), f"{ratio:.2f}x as long", goal)


def target(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else '**missed**'}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"
