"""Seeded sources with the things that real tables have, each with fresh rows of the same kind."""

import random
from dataclasses import dataclass

CHANCE = """
    CREATE OR REPLACE FUNCTION chance(i bigint, salt text) RETURNS float8 IMMUTABLE
    RETURN ((hashtextextended(salt, hashint8extended(i, 0)) & 1073741823) + 0.5) / 1073741824"""
# How many rows stand for the event `i`.
COPIES = {
    "none": "1",
    "double load": "2",
    "triple load": "3",
    "join": "1 + floor(4 * chance(i, 'join'))::integer",
    "half loaded again": "1 + (chance(i, 'again') < 0.5)::integer",
}
# From an event's `risk`, which lies about 0, and its `luck`, which is uniform.
TARGETS = {
    "classes": "luck < 1 / (1 + exp(-risk))",
    "rare class": "luck < 1 / (1 + exp(2.8 - risk))",
    "quantity": "round((100 + 20 * risk + 15 * ln(luck / (1 - luck)))::numeric, 2)",
    "heavy tail": "round((exp(risk / 2) * 100 / luck ^ 0.4)::numeric, 2)",
    "total losses": """round((CASE WHEN luck < 0.004 THEN 5000 + 1e6 * luck
        ELSE exp(risk / 2) * 100 * luck END)::numeric, 2)""",
}
GROUPS = [(1000, 4), (400, 12), (200, 40), (100, 100), (40, 500)]
FRESH_ROWS = 20_000


@dataclass(frozen=True)
class World:
    seed: int
    rows: int
    # "events" all differ. "repeats" are orders of few products. In a "lookup" the product decides
    # the target. "groups" are customers with traits and luck of their own.
    shape: str
    # Products, or rows of a customer.
    size: int
    key: str | None
    idle_share: float
    copies: str
    target: str

    @classmethod
    def draw(cls, seed):
        pick = random.Random(seed).choice
        shape = ["events", "repeats", "lookup", "groups"][seed % 4]
        rows, size = pick([1500, 4000, 10_000]), pick([40, 100, 300])
        key = pick([None, "product_id", "product"])
        if shape == "groups":
            groups, size = pick(GROUPS)
            rows, key = groups * size, pick(["customer_id", "patient", "unit"])
        rows = max(rows, 15 * size) if shape == "lookup" else rows
        copies = pick(["none", "none", *COPIES])
        return cls(seed, rows, shape, size, key, pick([0, 0, 0.25]), copies, pick([*TARGETS]))

    def create(self, db):
        """Makes the tables `source` and `fresh`, whose target is `y`."""
        db.execute(f"""
            {CHANCE};
            DROP TABLE IF EXISTS source, fresh;
            CREATE TABLE source AS {self._rows(0, self.rows, COPIES[self.copies], self.size)};
            CREATE TABLE fresh AS {self._rows(10**6, FRESH_ROWS, "1", 1)}""")

    def _rows(self, first, count, copies, group_size):
        def chance(of, salt):
            return f"chance({of}, '{salt} {self.seed}')"

        thing = {"events": "i", "groups": f"i / {group_size}"}.get(
            self.shape, f"floor({self.size} * {chance('i', 'product')} ^ 2)::integer"
        )
        varies = "thing" if self.shape in ["repeats", "lookup"] else "i"
        own_luck = f"3 * {chance('thing', 'own')} - 1.5" if self.shape == "groups" else "0"
        lucky = "CASE WHEN busy = 1 THEN thing ELSE i END" if self.shape == "lookup" else "i"
        key = f"busy * thing AS {self.key}," if self.key and self.shape != "events" else ""
        if self.shape == "groups":
            key = f"thing AS {self.key},"
        return f"""
            SELECT i AS id, {key} busy * round(500 * a::numeric, 2) AS price,
                busy * round(50 * b::numeric, 1) AS kg, busy * round(5 * c::numeric, 2) AS stars,
                chr(97 + busy * floor(5 * {chance(varies, "kind")})::integer) AS kind,
                CASE WHEN {chance("i", "known")} > 0.02 THEN {TARGETS[self.target]} END AS y
            FROM generate_series({first}, {first + count - 1}) i,
                LATERAL (SELECT {thing} AS thing,
                    ({chance("i", "idle")} >= {self.idle_share})::integer AS busy OFFSET 0) s,
                LATERAL (SELECT {chance("thing", "a")} AS a, {chance("thing", "b")} AS b,
                    {chance(varies, "c")} AS c, {chance(lucky, "luck")} AS luck OFFSET 0) t,
                LATERAL (SELECT CASE WHEN busy = 0 THEN -1
                    ELSE 3 * c - 1.5 + (a < 0.3)::integer + {own_luck} END AS risk OFFSET 0) r,
                generate_series(1, {copies})"""
