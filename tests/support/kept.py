"""A table with a column for each reading, and a class that depends on all of them."""

KEPT = """
    CREATE TABLE kept AS
    SELECT mod(i * 7, 41)::text AS number, (date '2020-01-01' + mod(i * 11, 90))::text AS day,
        'we like ' || (ARRAY['pears', 'plums'])[1 + mod(i, 2)] || ' in lot ' || mod(i, 120) AS note,
        ARRAY[mod(i, 13) / 4.0, mod(i, 5)]::real[] AS v, mod(i, 17)::money AS price,
        CASE WHEN mod(i, 9) = 0 THEN 'NaN' ELSE mod(i, 23)::float8 END AS x,
        timestamptz '2020-01-01 00:00Z' + mod(i * 29, 97) * interval '1 hour' AS at,
        (mod(i * 7, 41) > 20)::int + (mod(i * 11, 90) > 44)::int + mod(i, 2) + mod(i, 13) / 7
            + mod(i, 17) / 9 + (mod(i, 23) > 11 AND mod(i, 9) > 0)::int
            + mod(mod(i * 29, 97), 24) / 12 > 3 AS y
    FROM generate_series(1, 360) i"""
KEPT_SCALES = """scales => '{"at": {"calendar": "Europe/London"}}'"""
