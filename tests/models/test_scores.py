"""The score that a training reports holds on new rows: with copies, groups, times and overlaps."""

import pytest

from support import expect_error
from support.agreement import check_listed_rules
from support.loans import WAYS, create_loans, has_notice, score_on, shuffle, target_of, train

RULES = "SELECT class, weight, premise, support FROM {} WHERE id > 0 ORDER BY version, id"


def rules(db, model):
    return db.rows(RULES.format(model))


def cross_validated(db, source, options=""):
    arguments = ", ".join(filter(None, [f"'{source}', 'bad', folds => 3", options]))
    return db.value(f"SELECT avg(auc) FROM vkf_cross_validate({arguments})")


@pytest.mark.parametrize(
    ("way", "metric", "baseline"),
    [
        ("weighted", "auc", 0.5),
        ("quantity", "r2", 0),
        ("classic", "balanced_accuracy", 0.5),
        ("jsm", "balanced_accuracy", 0.5),
    ],
)
def test_the_score_of_a_clean_table_is_that_of_fresh_rows(db, way, metric, baseline):
    create_loans(db, way=way)
    create_loans(db, "fresh", way=way, seed=1)
    result = train(db, way=way)
    assert (result.metric, result.baseline, db.notices) == (metric, baseline, [])
    assert result.score == pytest.approx(score_on(db, "fresh", metric), abs=0.06)


def test_classic_is_not_measured_on_rows_that_it_knows(db):
    create_loans(db, rows=400, way="classic")
    shuffle(db, "plain")
    assert train(db, way="classic").score < 0.6


@pytest.mark.parametrize("way", ["weighted", "quantity", "classic"])
@pytest.mark.parametrize(
    "copies",
    [
        "SELECT l.* FROM loans l, generate_series(1, 5)",
        "SELECT l.* FROM loans l, generate_series(0, mod(debt::int, 4))",
        "SELECT row_number() OVER () AS id, l.* FROM loans l, generate_series(1, 2)",
        "SELECT n.* FROM (SELECT row_number() OVER () id, * FROM loans) n, generate_series(1, 3)",
    ],
)
def test_copies_all_count_and_neither_overfit_nor_flatter(db, way, copies):
    create_loans(db, rows=1000, way=way)
    create_loans(db, "fresh", 10_000, way, seed=1)
    db.execute(f"CREATE VIEW copies AS {copies}")
    once, copied = train(db, way=way, model="once"), train(db, "copies", way)
    assert has_notice(db, f"of {copied.rows_seen} rows seem to be copies")
    assert copied.rows_used == copied.rows_seen
    assert copied.score == pytest.approx(once.score, abs=0.05)
    fresh = [score_on(db, "fresh", once.metric, model) for model in ["m", "once"]]
    assert fresh[0] > fresh[1] - 0.03
    check_listed_rules(db, "copies")


@pytest.mark.parametrize("way", ["weighted", "quantity"])
def test_a_triple_load_gives_the_same_rules_with_three_times_the_support(db, way):
    create_loans(db, rows=500, way=way)
    db.execute("CREATE VIEW copies AS SELECT l.* FROM loans l, generate_series(1, 3)")
    assert train(db, way=way, model="once").score == train(db, "copies", way).score
    assert rules(db, "m") == [(*rule[:3], 3 * rule.support) for rule in rules(db, "once")]


def test_copies_do_not_flatter_cross_validation_or_a_context(db):
    create_loans(db, rows=500)
    db.execute("CREATE VIEW copies AS SELECT l.* FROM loans l, generate_series(1, 5)")
    assert cross_validated(db, "copies") == cross_validated(db, "loans")
    context = "(SELECT vkf_context_agg(c.*, 'bad') FROM copies c)"
    assert db.value(f"SELECT score FROM vkf_train_context('c', {context})") == train(db).score


@pytest.mark.parametrize("copies", ["3", "1 + mod(id, 5)"])
def test_copies_are_found_among_rows_that_are_often_alike(db, copies):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE once AS
        SELECT id, a, b, c, d, random() < 0.2 + a / 30.0 AS bad FROM (
            SELECT id, (19 * random())::int a, (19 * random())::int b, (19 * random())::int c,
                (9 * random())::int d
            FROM generate_series(1, 1000) id) answers;
        CREATE VIEW copies AS SELECT a, b, c, d, bad FROM once, generate_series(1, {copies})""")
    once, copied = train(db, "once"), train(db, "copies")
    assert has_notice(db, "copies of others")
    assert copied.rows_used == copied.rows_seen
    assert copied.score == pytest.approx(once.score, abs=0.04)


def test_a_few_copies_do_not_vouch_for_each_other(db):
    create_loans(db, rows=3000)
    shuffle(db, "bad")
    db.execute("INSERT INTO loans SELECT l.* FROM (TABLE loans LIMIT 60) l, generate_series(1, 10)")
    assert train(db).score < 0.58


@pytest.mark.parametrize(
    "rows",
    [
        # A lookup from a product to its department.
        """SELECT 'product ' || p AS product, md5(p::text) < '8' AS bad
           FROM (SELECT (300 * random())::int FROM generate_series(1, 6000)) s (p)""",
        # A survey with few possible answers.
        """SELECT a, b, c, (a + b + c) % 2 = 0 AS bad FROM (
           SELECT (3 * random())::int, (3 * random())::int, (3 * random())::int
           FROM generate_series(1, 6000)) s (a, b, c)""",
    ],
)
def test_natural_repeats_are_all_learned_from(db, rows):
    db.execute(f"SELECT setseed(0); CREATE TABLE natural_rows AS {rows}")
    result = train(db, "natural_rows")
    assert (result.rows_used, db.notices) == (6000, [])
    assert result.accuracy > 0.95


def test_real_tables_with_natural_repeats_lose_nothing(db):
    db.load("phishing")
    result = db.row("SELECT * FROM vkf_train('m', 'phishing', 'class', exclude => '{fold}')")
    assert (result.rows_used, db.notices) == (result.rows_seen, [])


def create_monthly_rows(db, key="c"):
    """A customer's outcome is luck, and the same in each of eight months."""
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE everyone AS
        SELECT {key} AS customer, income, age, month, bad, c <= 400 AS is_known
        FROM (SELECT c, round(1e5 * random()) income, round(60 * random()) age, random() < 0.3 bad
              FROM generate_series(1, 800) c) customers, generate_series(1, 8) month;
        CREATE VIEW known AS
        SELECT customer, income, age, month, bad FROM everyone WHERE is_known""")


@pytest.mark.parametrize("key", ["c", "md5(c::text)", "md5(c::text)::uuid"])
def test_groups_are_noticed_and_still_learned(db, key):
    create_monthly_rows(db, key)
    assert train(db, "known").score < 0.65
    assert has_notice(db, 'rows come in groups by column "customer"')
    assert score_on(db, "known") > 0.95
    assert "with new values of" in db.value("SELECT vkf_report('m')")


@pytest.mark.parametrize(("groups", "rows"), [(1500, 4), (300, 100), (40, 500)])
@pytest.mark.parametrize("name", ["patient_id", "unit"])
def test_groups_are_noticed_at_any_size(db, groups, rows, name):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE readings AS
        SELECT {name}, height, pulse + random() AS pulse, random() < luck AS bad
        FROM (SELECT {name}, random() AS height, 9 * random() AS pulse, random() ^ 2 AS luck
              FROM generate_series(1, {groups}) {name}) patients, generate_series(1, {rows})""")
    assert train(db, "readings").score < 0.62
    assert has_notice(db, f'rows come in groups by column "{name}"')


@pytest.mark.parametrize(
    "column",
    ["(9 * random())::int AS store_id", "(80 * random())::int AS years", "debt::text || '%'"],
)
def test_categories_and_measurements_are_no_groups(db, column):
    create_loans(db, rows=6000)
    db.execute(f"CREATE TABLE more AS SELECT *, {column} FROM loans")
    train(db, "more")
    assert not has_notice(db, "groups")


@pytest.mark.parametrize("key", ["c", "'c' || c"])
def test_a_key_does_not_crowd_out_what_holds_for_new_customers(db, key):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE visits AS
        SELECT {key} AS customer_id, debt, c, visit,
            random() < 1 / (1 + exp(2 - 4 * debt + 2 * luck)) AS bad
        FROM (SELECT c, round(random()::numeric, 1) AS debt, 2 * random() - 1 AS luck
              FROM generate_series(1, 2000) c) customers, generate_series(1, 30) visit;
        CREATE VIEW past AS
        SELECT customer_id, debt, visit, bad FROM visits WHERE c <= 400 AND visit <= 20;
        CREATE VIEW known AS SELECT * FROM visits WHERE c <= 400 AND visit > 20;
        CREATE VIEW strangers AS SELECT * FROM visits WHERE c > 400""")
    result, without = (
        train(db, "past"),
        train(db, "past", "weighted", "group_by => 'customer_id'", "g"),
    )
    assert score_on(db, "strangers") > score_on(db, "strangers", model="g") - 0.01
    assert score_on(db, "known") > score_on(db, "known", model="g") + 0.03
    assert result.score == pytest.approx(without.score, abs=0.04)


def test_group_by_holds_groups_out_everywhere(db):
    create_monthly_rows(db)
    option = "group_by => 'customer'"
    assert train(db, "known", options=option).score < 0.65
    assert not has_notice(db, "groups")
    assert "customer" not in db.column("SELECT column_name FROM vkf_importance('m')")
    assert db.value("SELECT score FROM vkf_retrain('m')") < 0.65
    assert db.column("SELECT options ->> 'group_by' FROM vkf_versions('m')") == ["customer"] * 2
    assert max(cross_validated(db, "known", option), cross_validated(db, "known")) < 0.65
    context = "(SELECT vkf_context_agg(k.*, 'bad') FROM known k)"
    assert db.value(f"SELECT score FROM vkf_train_context('c', {context}, {option})") < 0.65
    classic = f"vkf_train('k', 'known', 'bad', method => 'classic', hypotheses => 200, {option})"
    assert db.value(f"SELECT score FROM {classic}") < 0.6


def create_events(db, time):
    """Each stretch of 300 rows has luck of its own. Only the effect of `load` lasts."""
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE events AS
        SELECT i, {time}, load, random() < 0.3 * load + 0.7 * luck AS bad
        FROM (SELECT s, mod(s * 7, 5) / 4.0 AS luck FROM generate_series(0, 39) s) stretches,
            LATERAL (SELECT s * 300 + n AS i, random() AS load FROM generate_series(1, 300) n) r;
        CREATE VIEW past AS SELECT {time.split()[-1]}, load, bad FROM events WHERE i <= 7500;
        CREATE VIEW future AS SELECT * FROM events WHERE i > 7500""")


@pytest.mark.parametrize(
    "time",
    [
        "timestamptz '2024-01-01 00:00+00' + i * interval '1 hour' AS placed",
        "date '2024-01-01' + i / 20 AS placed",
        "1700000000 + i * 600 AS created_at",
        "i / 20 AS day",
    ],
)
def test_a_time_order_is_noticed(db, time):
    create_events(db, time)
    assert train(db, "past").score == pytest.approx(score_on(db, "future"), abs=0.06)
    assert has_notice(db, f'time in column "{time.split()[-1]}"')


@pytest.mark.parametrize(("name", "is_event"), [("airborne_at", True), ("born_at", False)])
def test_only_a_whole_word_makes_a_time_a_birth(db, name, is_event):
    create_events(db, f"date '2024-01-01' + i / 20 AS {name}")
    train(db, "past")
    assert has_notice(db, f'time in column "{name}"') == is_event


def test_order_by_measures_on_the_latest_rows_and_learns_from_all(db):
    create_events(db, "i / 20 AS step")
    option = "order_by => 'step'"
    result = train(db, "past", options=option)
    assert (result.rows_used, len(db.notices)) == (7500, 1) and has_notice(db, "3 forecasts")
    assert result.score == pytest.approx(score_on(db, "future"), abs=0.06)
    assert db.column("SELECT column_name FROM vkf_importance('m') WHERE importance > 0") == ["load"]
    assert db.row("SELECT activated, score FROM vkf_retrain('m')") == (True, result.score)
    listed = "features => '{step, load}'"
    train(db, "past", options=f"{option}, {listed}")
    assert "step" in db.column("SELECT column_name FROM vkf_importance('m')")
    assert cross_validated(db, "past", f"{option}, {listed}") < cross_validated(db, "past") - 0.1


def test_cross_validation_walks_forward(db):
    db.execute("""
        CREATE TABLE flips AS SELECT i AS step, mod(i, 10) x, (mod(i, 10) < 5) = (i < 600) AS bad
        FROM generate_series(0, 799) i""")
    folds = "vkf_cross_validate('flips', 'bad', folds => 3, order_by => 'step')"
    assert db.rows(f"SELECT rows, accuracy FROM {folds}") == [(200, 1), (200, 1), (200, 0)]


def test_a_day_that_has_only_begun_is_not_all_that_is_measured(db):
    create_loans(db, rows=1001)
    db.execute("CREATE VIEW days AS SELECT *, (row_number() OVER () - 1) / 250 AS step FROM loans")
    assert train(db, "days", options="order_by => 'step'").score > 0.7
    assert "751 rows that come last" in db.value("SELECT vkf_report('m')")


def test_periods_with_one_class_are_not_an_error(db):
    create_loans(db, rows=900)
    db.execute("CREATE VIEW steps AS SELECT *, row_number() OVER () AS step FROM loans")
    for name, condition in [("late_start", "step > 300"), ("early_end", "step < 600")]:
        db.execute(f"CREATE VIEW {name} AS SELECT * FROM steps WHERE NOT bad OR {condition}")
    folds = "vkf_cross_validate('late_start', 'bad', order_by => 'step')"
    assert db.column(f"SELECT auc IS NULL FROM {folds}") == [True] + [False] * 4
    assert train(db, "early_end", options="order_by => 'step'").score > 0.7
    assert has_notice(db, "could not measure on the latest rows")


def test_a_noticed_time_with_few_values_still_allows_many_folds(db):
    create_events(db, "date '2024-01-01' + (i - 1) / 300 AS placed")
    assert db.value("SELECT count(auc) FROM vkf_cross_validate('past', 'bad', folds => 30)") == 30


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        ("group_by => 'nobody'", "42703", '"nobody" does not exist'),
        ("order_by => 'never'", "42703", '"never" does not exist'),
        ("group_by => 'bad'", "22023", "cannot be group_by"),
        ("order_by => 'bad'", "22023", "cannot be order_by"),
        ("group_by => 'age', features => '{age, debt}'", "22023", "cannot be a feature"),
        ("order_by => 'shop'", "42804", "cannot order the rows"),
        ("group_by => 'shop'", "22023", "too few values"),
    ],
)
def test_unusable_groups_and_orders_are_refused(db, options, code, text):
    create_loans(db, rows=100)
    db.execute("ALTER TABLE loans ADD shop text DEFAULT 'one'")
    with expect_error(code, text):
        train(db, options=options)
    with expect_error(code, text):
        cross_validated(db, "loans", options)


@pytest.mark.parametrize("way", ["weighted", "quantity", "classic"])
def test_validation_rows_in_the_source_are_measured_before_they_are_learned(db, way):
    create_loans(db, rows=1000, way=way)
    db.execute("""
        CREATE VIEW earlier AS TABLE loans LIMIT 700;
        CREATE VIEW last_month AS TABLE loans OFFSET 700""")
    apart = train(db, "earlier", way, "validation => 'last_month'", model="apart")
    assert train(db, way=way, options="validation => 'last_month'").score == apart.score
    assert has_notice(db, "300 rows of the source are also validation rows")
    plain = train(db, way=way, model="plain")
    assert rules(db, "m") == rules(db, "plain")
    assert train(db, way=way, options="validation => 'loans'").score == plain.score


@pytest.mark.parametrize(("rows", "offset"), [(2000, -1.5), (30_000, 6)])
def test_a_column_that_determines_the_target_is_named(db, rows, offset):
    create_loans(db, rows=rows, offset=offset)
    db.execute("ALTER TABLE loans ADD fee int; UPDATE loans SET fee = 30 * bad::int + age / 10")
    train(db)
    assert db.notices == ['column "fee" alone all but determines the target']


@pytest.mark.parametrize(
    ("way", "options", "memory"),
    [
        *((way, "", "1GB") for way in WAYS),
        ("weighted", "group_by => 'age', order_by => 'tenure'", "1GB"),
        ("weighted", "weights => 'age', max_rows => 1000", "1GB"),
        ("weighted", "max_rows => 1000", "4MB"),
        ("weighted", "", "4MB"),
        ("quantity", "", "4MB"),
    ],
)
def test_the_order_of_the_rows_does_not_matter(db, way, options, memory):
    rows = 40_000 if options or memory == "4MB" else 500
    create_loans(db, rows=rows // 10 if "group_by" in options else rows, way=way)
    db.execute(f"""
        ALTER TABLE loans ADD town text, ADD tags text[];
        UPDATE loans SET town = 'town ' || mod(debt::int, 7), tags = ARRAY[age::text, tenure::text];
        INSERT INTO loans SELECT * FROM loans WHERE income = 50;
        INSERT INTO loans
        SELECT l.* FROM (TABLE loans LIMIT 2) l, generate_series(1, {rows // 500});
        CREATE TABLE sorted AS TABLE loans ORDER BY {target_of(way)}, income DESC, debt, age;
        SET vkf.max_memory = '{memory}'""")
    results = [
        train(db, source, way, options, model=f"of_{source}") for source in ["loans", "sorted"]
    ]
    assert (results[0].rows_used < 39_000) or (memory, options) == ("1GB", "")
    db.execute("RESET vkf.max_memory")
    assert db.value("SELECT vkf_export('of_loans') = vkf_export('of_sorted')")
