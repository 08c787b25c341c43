-- Everything that the extension installs. A change here needs an upgrade script.
\pset format unaligned
\pset tuples_only on
CREATE TEMP VIEW members AS
SELECT classid, objid
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'vkf_pg');

-- Functions and aggregates, with their volatility and parallel safety.
SELECT format('%s(%s) %s [%s%s]', proname, pg_get_function_arguments(p.oid),
    pg_get_function_result(p.oid), provolatile, proparallel) COLLATE "C"
FROM members JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
ORDER BY 1;

-- Types and views, with their columns.
SELECT concat(pg_describe_object(classid, objid, 0), (
    SELECT ': ' || string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM pg_attribute
    WHERE attrelid = coalesce(t.typrelid, objid) AND attnum > 0)) COLLATE "C"
FROM members LEFT JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
WHERE classid <> 'pg_proc'::regclass
    AND NOT EXISTS (SELECT FROM pg_class WHERE oid = t.typrelid AND relkind = 'v')
    AND t.typcategory IS DISTINCT FROM 'A'
ORDER BY 1;

SELECT vkf_sample_size(1, 0.5, 0.5) > 0 AS library_is_loaded;
SELECT name, vartype, boot_val, unit, context FROM pg_settings WHERE name LIKE 'vkf.%' ORDER BY 1;
