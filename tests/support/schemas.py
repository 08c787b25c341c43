"""Random schemas of entities, events, their details and a lookup, with awkward values."""

import json
import random

from .shops import CHANCE

# The types of an entity's key and of the columns that point at it, and its value for a number.
KEYS = [
    [("integer", "bigint", "{}")],
    [("text", "varchar(20)", "'it''s ' || {}")],
    [("uuid", "uuid", "md5({}::text)::uuid")],
    [("numeric", "numeric(8, 2)", "{} / 2.0")],
    [("char(6)", "char(8)", "{}::text")],
    [("smallint", "integer", "{} / 7"), ("date", "date", "date '2000-01-01' + mod({}, 7)")],
]
CLOCKS = {"date": "date", "timestamp": "timestamp", "timestamptz": "zoned"}
ENTITIES = 150
LABELS = ["a", "b'\\", "ü"]


class Schema:
    """`people` have `events`, which have `details` and look up `items`. `examples` has the rows."""

    def __init__(self, db, seed):
        self.db, self.random = db, random.Random(seed)
        self.key = KEYS[seed % len(KEYS)]
        self.names = [f"key {place}" for place in range(len(self.key))]
        self.columns = ", ".join(f'"{name}"' for name in self.names)
        self.types = {it: self.random.choice(list(CLOCKS)) for it in ["as_of", "at", "noted"]}
        self.form = self.random.choice(["table", "view", "partitioned"])
        db.execute(f"SET TimeZone = 'UTC'; {CHANCE}; CREATE TYPE mood AS ENUM ('a', 'sad')")
        self._create()
        self._fill(seed)

    def _declared(self, side):
        return ", ".join(f'"{n}" {it[side]}' for n, it in zip(self.names, self.key, strict=True))

    def _key_of(self, number):
        return ", ".join(it[2].format(number) for it in self.key)

    def _create(self):
        events = "stored" if self.form == "view" else "events"
        partitioned = self.form == "partitioned"
        self.db.execute(f"""
            CREATE TABLE people ({self._declared(0)}, size real, kind text, is_new boolean,
                born {self.types["noted"]}, PRIMARY KEY ({self.columns}));
            CREATE TABLE items (item_id integer PRIMARY KEY, price money, sort mood, made date);
            CREATE TABLE {events} (event_id integer PRIMARY KEY, {self._declared(1)},
                at {self.types["at"]}, item_id integer, amount numeric, ratio float8, kind text,
                is_big boolean) {"PARTITION BY HASH (event_id)" * partitioned};
            CREATE TABLE details (event_id integer, noted {self.types["noted"]}, units smallint)""")
        for part in range(2 * partitioned):
            bounds = f"WITH (MODULUS 2, REMAINDER {part})"
            self.db.execute(f"CREATE TABLE events_{part} PARTITION OF events FOR VALUES {bounds}")
        if self.form == "view":
            self.db.execute("CREATE VIEW events AS TABLE stored")
        self.db.execute(
            f"CREATE INDEX ON details (event_id); CREATE INDEX ON {events} ({self.columns})"
        )

    def _fill(self, seed):
        def sometimes(salt, usual, *odd):
            cases = (f"WHEN {n} THEN {it}" for n, it in enumerate(["NULL", *odd]))
            return f"CASE floor(30 * chance(i, {salt})) {' '.join(cases)} ELSE {usual} END"

        def moment(salt):
            # Whole quarters of days make ties, also with as_of and with the start of a window.
            return f"timestamp '2024-01-01' + floor(480 * chance(i, {salt})) * interval '6 hours'"

        def label(salt):
            quoted = ", ".join("'" + it.replace("'", "''") + "'" for it in LABELS)
            return sometimes(salt, f"(ARRAY[{quoted}])[1 + floor(3 * chance(i, {salt + 1}))]")

        owner = sometimes(13, f"floor({ENTITIES} * chance(i, 14) ^ 3)::int")
        ends = ["'infinity'", "'-infinity'"]
        self.db.execute(f"""
            INSERT INTO people
            SELECT {self._key_of("i")}, {sometimes(1, "chance(i, 2)", "'NaN'")}, {label(3)},
                {sometimes(5, "chance(i, 6) < 0.5")}, {sometimes(7, moment(8), *ends)}
            FROM generate_series(3, {ENTITIES}) i;
            INSERT INTO items
            SELECT i, (100 * chance(i, 1))::numeric, (ARRAY['a', 'sad'])[1 + mod(i, 3)]::mood,
                {sometimes(2, moment(3), *ends)}
            FROM generate_series(1, 40) i;
            INSERT INTO events
            SELECT i, {self._key_of("owner")}, {sometimes(1, moment(seed + 100), *ends)},
                {sometimes(3, "1 + floor(42 * chance(i, 4))")},
                {sometimes(5, "(2000 * chance(i, 6) - 500)::numeric / 7", "'NaN'", "1e30")},
                {sometimes(7, "chance(i, 8) - 0.5", "'infinity'", "0.0000025", "8e12")},
                {label(9)}, {sometimes(11, "chance(i, 12) < 0.3")}
            FROM generate_series(1, 2500) i,
                LATERAL (SELECT {owner}) o (owner);
            INSERT INTO details
            SELECT 1 + floor(2600 * chance(i, 1)), {sometimes(2, moment(3), *ends)},
                {sometimes(4, "floor(9 * chance(i, 5))")}
            FROM generate_series(1, 2500) i;
            CREATE TABLE examples (id integer, {self._declared(0)}, as_of {self.types["as_of"]},
                y float8);
            INSERT INTO examples
            SELECT i, {self._key_of("owner")}, {moment(1)}, chance(i, 2)
            FROM generate_series(1, 600) i,
                LATERAL (SELECT {sometimes(3, f"mod(i, {ENTITIES + 9})")}) o (owner);
            ANALYZE""")

    @property
    def options(self):
        links = {"details.event_id": "events.event_id"} if self.form == "view" else {}
        # A key of several columns with a date among them is not linked by its names.
        key = ",".join(self.names)
        links |= {f"{it}.{key}": f"people.{key}" for it in ["events", "examples"] if "," in key}
        return f"""related => '{{people, events, details, items}}', as_of => 'as_of',
            times => '{{"events": "at"}}', links => '{json.dumps(links)}'"""

    def derivation(self, columns):
        """As a header holds it, with random meanings for these names and types."""
        paths = self._paths()
        return {
            "as_of": {"column": "as_of", "clock": CLOCKS[self.types["as_of"]]},
            "entity": self.names,
            "paths": paths,
            "columns": [self._column(name, sql_type, paths) for name, sql_type in columns.items()],
        }

    def _paths(self):
        def step(table, columns, is_lookup):
            table = {"schema": "public", "name": table}
            joined = {"columns": columns, "from": 0, "from_columns": columns}
            return {"table": table, "is_lookup": is_lookup} | joined

        def path(steps, times, *inputs):
            return {
                "name": "any",
                "steps": steps,
                "times": [
                    {"step": n, "column": it, "clock": CLOCKS[self.types[it]]} for n, it in times
                ],
                "unit": self.random.choice([86400, 3600]),
                "inputs": [{"step": n, "column": it, "kind": kind} for n, it, kind in inputs],
            }

        events = step("events", self.names, False)
        own = [(0, "amount", {"number": 4}), (0, "ratio", {"number": 6})]
        own += [(0, "kind", "label"), (0, "is_big", "flag"), (0, "item_id", "label")]
        items = [(1, "price", {"money": 2}), (1, "sort", "label"), (1, "made", {"date": "date"})]
        born = (0, "born", {"date": CLOCKS[self.types["noted"]]})
        person = [(0, "size", {"number": 7}), (0, "kind", "label"), (0, "is_new", "flag"), born]
        details = [events, step("details", ["event_id"], False)]
        return [
            path([step("people", self.names, True)], [], *person),
            path([events, step("items", ["item_id"], True)], [(0, "at")], *own, *items),
            path(details, [(0, "at"), (1, "noted")], (1, "units", "whole"), own[2]),
            path([events], [], *own),
            path([events], [(0, "at")], *own) | {"name": "recent"},
        ]

    def _column(self, name, sql_type, paths):
        """Draws until the parts go together."""
        while True:
            measure, kinds, takes = self.random.choice(MEASURES[sql_type])
            place = self.random.randrange(len(paths))
            inputs = [
                it["kind"] if isinstance(it["kind"], str) else [*it["kind"]][0]
                for it in paths[place]["inputs"]
            ]
            fitting = [n for n, kind in enumerate(inputs) if kind in kinds]
            has_time = bool(paths[place]["times"])
            if (not kinds or fitting) and (has_time or "t" not in takes):
                break
        windows = ["all"] + [{"seconds": it} for it in [21600, 86400, 604800, 2592000]] * has_time
        windows += [{"latest": it} for it in [1, 3]] * (has_time and "s" not in takes)
        if paths[place]["name"] == "recent":
            windows = windows[1:5]
        labels = [(n, kind) for n, kind in enumerate(inputs) if kind in ("label", "flag")]
        tested = self.random.sample(labels, self.random.randint(0, min(2, len(labels)))) * (
            "c" in takes
        )
        conditions = [
            {
                "input": n,
                "label": self.random.choice(LABELS if kind == "label" else ["true", "false"]),
            }
            for n, kind in tested
        ]
        return {
            "name": name,
            "path": place,
            "measure": measure,
            "input": self.random.choice(fitting) if kinds else None,
            "window": self.random.choice(windows),
            "conditions": conditions,
        }


NUMBERS = ("whole", "number", "money")
# A measure, the inputs that it takes, and whether it takes [c]onditions, needs a [t]ime, or has
# only windows that are [s]pans.
MEASURES = {
    "bigint": [
        ("count", (), "c"),
        ("distinct", ("label",), "s"),
        ("active_days", (), "ts"),
        ("since_first", (), "ct"),
        ("since_last", (), "ct"),
        ("age", ("date",), ""),
    ],
    "float8": [
        ("share", (), "c"),
        *((it, NUMBERS, "c") for it in ["sum", "mean", "sum", "mean"]),
        ("last", NUMBERS, "ct"),
        *((it, NUMBERS, "") for it in ["least", "greatest", "value"]),
        *((it, (), "ct") for it in ["mean_gap", "overdue", "rate"]),
    ],
    "text": [("value", ("label",), "")],
    "boolean": [("value", ("flag",), "")],
}
