\echo Use "ALTER EXTENSION vkf_pg UPDATE" to load this file. \quit

DROP FUNCTION vkf_columns(text[], "any", "any");
CREATE FUNCTION vkf_columns(names text[], VARIADIC columns "any") RETURNS record
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_columns(text[], "any") IS 'a row as separate columns; only the planner calls it';

CREATE FUNCTION vkf_announce_edit() RETURNS trigger
AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION vkf_announce_edit() IS 'the trigger by which a model tells its readers of an edit';

CREATE FUNCTION vkf_running_calls()
RETURNS TABLE (pid integer, phase text, done bigint, total bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION vkf_running_calls() IS 'the counters behind the view vkf_progress';

CREATE OR REPLACE VIEW vkf_progress AS
SELECT a.pid, a.datname, a.usename, a.query_start, c.phase, c.done, c.total
FROM pg_catalog.pg_stat_activity AS a JOIN vkf_running_calls() AS c ON c.pid OPERATOR(pg_catalog.=) a.pid;

DO $$
DECLARE
    model pg_catalog.regclass;
BEGIN
    FOR model IN
        SELECT oid FROM pg_catalog.pg_class
        WHERE reloftype OPERATOR(pg_catalog.=) 'vkf_hypothesis'::pg_catalog.regtype::pg_catalog.oid
            AND relkind OPERATOR(pg_catalog.=) 'r' AND relpersistence OPERATOR(pg_catalog.<>) 't'
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE OR REPLACE TRIGGER _vkf_announce_edit AFTER INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH ROW EXECUTE FUNCTION vkf_announce_edit();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER _vkf_announce_edit', model);
    END LOOP;
END
$$;
