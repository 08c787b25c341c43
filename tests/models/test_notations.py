"""Amounts that are kept as text, with decimal commas, thousands, currencies or units."""

import pytest

from support.agreement import UNIFORM, add_new_rows, check_model, scales, train

GROUPED = "to_char(net, 'FM999,999,990.00')"
NOTATIONS = [
    "replace(net::text, '.', ',')",
    GROUPED,
    f"translate({GROUPED}, ',.', '.,')",
    f"translate({GROUPED}, ',.', ' ,')",
    f"translate({GROUPED}, ',.', U&'\\00a0,')",
    f"translate({GROUPED}, ',', '''')",
    f"'$' || {GROUPED}",
    f"translate({GROUPED}, ',.', '.,') || ' €'",
    "net || ' kg'",
    "net || '%'",
]
ODD_TEXTS = [
    "",
    " ",
    "n/a",
    "1,2,3",
    "1.2.3",
    "-12,50",
    "-1,200.00",
    "$-5",
    "-$5.00",
    "1e3",
    ",5",
    "5,",
]


def create(db, text, net="round((4000 * u(i, 'net'))::numeric, 2)"):
    db.execute(f"""
        {UNIFORM};
        CREATE TABLE t AS SELECT {text} AS amount, i % 7 AS clerk, net + 200 * u(i, 'fee') AS y
        FROM generate_series(1, 1500) i, LATERAL (SELECT {net} AS net) n""")


@pytest.mark.parametrize("text", NOTATIONS)
def test_formatted_amounts_are_numbers(db, text):
    create(db, text)
    assert train(db).score > 0.99
    assert db.notices[0] == 'reading "amount" as numbers'
    assert not any("ambiguous" in notice for notice in db.notices)
    add_new_rows(db, "amount", ODD_TEXTS + db.column("SELECT amount FROM t LIMIT 20"))
    check_model(db)


def test_a_json_number_is_not_read_in_the_columns_notation(db):
    create(db, f"translate({GROUPED}, ',.', '.,')")
    train(db)
    predict = "SELECT vkf_predict_value('m', %s::jsonb)"
    as_text = db.value(predict, ['{"amount": "2.030,125", "clerk": 1}'])
    assert db.value(predict, ['{"amount": 2030.125, "clerk": 1}']) == as_text > 1900


def test_an_ambiguous_mark_is_named(db):
    create(db, "to_char(net, 'FM999,990')", "round(900000 * u(i, 'net'))")
    assert train(db).score > 0.99
    assert 'the numbers in column "amount" have an ambiguous format' in db.notices


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (
            f"CASE WHEN i % 2 = 0 THEN {GROUPED} ELSE translate({GROUPED}, ',.', '.,') END",
            "numbers in mixed formats",
        ),
        ("to_char(date '2020-01-01' + net::int / 9, 'DD/MM/YYYY')", "dates in another format"),
    ],
)
def test_a_format_that_cannot_be_read_is_named(db, text, notice):
    create(db, text)
    train(db)
    assert any(f'column "amount" looks like {notice}' in it for it in db.notices)


@pytest.mark.parametrize(
    "text",
    [
        "net::int / 100 || 'B'",
        "'1.' || net::int / 400 || '.' || i % 3",
        "net::int / 400 || ',' || i % 3 || ',' || i % 2",
    ],
)
def test_codes_versions_and_lists_stay_labels(db, text):
    create(db, text)
    train(db)
    assert scales(db)["amount"] == "nominal"
