"""The rules of the grammar, and the state that their productions share."""

import itertools
import random
from collections import namedtuple
from dataclasses import dataclass, replace

NUMBERS = ("id", "ref", "amount", "items")
COLUMNS = (*NUMBERS, "kind", "note")


def row_argument(expression):
    """Marks the one place where the two forms of a case differ."""
    return f"«{expression}»"


class Case(random.Random):
    """The statements of one transaction, and the source of the choices that make them."""

    def __init__(self, seed, version):
        super().__init__(seed)
        self.version = version
        self.fuel = self.randint(2, 7)
        self.features = set()
        self.tables = []
        self.role = None
        self.to_json = "to_jsonb"
        self.definitions, self.settings, self.steps = [], [], []
        self._numbers = itertools.count(1)

    def chance(self, probability):
        return self.random() < probability

    def maybe(self, text, probability=0.5):
        return text if self.chance(probability) else ""

    def one_of(self, *options):
        return self.choice(options)

    def shuffled(self, items=COLUMNS):
        return self.sample(items, len(items))

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def script(self, as_json=False):
        """The statements, with each row passed as it is or through `to_jsonb`."""
        statements = [*self.definitions, *self.settings, *self.steps]
        before, after = (f"{self.to_json}(", ")") if as_json else ("", "")
        return [it.replace("«", before).replace("»", after) for it in statements]


@dataclass(frozen=True)
class Source:
    """A name with the six columns. `type` is None for a record, and `sql` is its FROM item."""

    alias: str
    sql: str = ""
    type: str | None = None


@dataclass(frozen=True)
class Scope:
    """What an expression may refer to. `near` are the sources of the innermost query."""

    near: tuple[Source, ...] = ()
    far: tuple[Source, ...] = ()
    ctes: tuple[str, ...] = ()

    @property
    def sources(self):
        return self.near + self.far

    def enter(self, *sources):
        return replace(self, near=sources, far=self.sources)

    def pick(self, case):
        return case.choice(self.near if self.near and case.chance(0.75) else self.sources)


Production = namedtuple("Production", "make weight nests since")
_productions: list[Production] = []


class Rule:
    """Calls one of its productions at random. One that does not fit returns None at once."""

    def __init__(self):
        self._productions = []

    def add(self, weight=1, nests=False, since=15):
        """A production that `nests` uses up fuel, which ends the recursion."""

        def register(make):
            self._productions.append(Production(make, weight, nests, since))
            _productions.append(self._productions[-1])
            return make

        return register

    def __call__(self, case, *arguments):
        usable = [it for it in self._productions if it.since <= case.version]
        usable = [it for it in usable if case.fuel > 0 or not it.nests]
        while True:
            (chosen,) = case.choices(usable, [it.weight for it in usable])
            case.fuel -= chosen.nests
            if (made := chosen.make(case, *arguments)) is not None:
                case.features.add(chosen.make.__name__)
                return made
            case.fuel += chosen.nests


def features_of(version):
    """The names of the productions that this major version of PostgreSQL can run."""
    return {it.make.__name__ for it in _productions if it.since <= version}


# Each rule, with what its productions take after the case, and what they return.
ROW = Rule()  # scope -> a composite expression
CALL = Rule()  # row -> a scalar call of the extension
SET_CALL = Rule()  # row -> a set-returning call of the extension
TEXT = Rule()  # scope -> a text expression that depends on a call
CONDITION = Rule()  # scope -> a boolean expression that depends on a call
TABLE = Rule()  # -> a Table
SOURCE = Rule()  # scope -> a Source
JOIN = Rule()  # the outer scope, the sources so far -> a join clause and its Source
GROUPING = Rule()  # scope -> grouping keys, and the calls that they allow in the select list
QUERY = Rule()  # scope, column names -> a query with those columns
TARGET = Rule()  # -> a Table to write to
WRITE = Rule()  # a Table, its Source -> a statement, and the sources that RETURNING sees
CHANGE = Rule()  # a table's name -> ALTER TABLE statements
STATEMENT = Rule()  # -> the steps of a case
SETTING = Rule()  # -> settings by name
