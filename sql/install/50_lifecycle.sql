CREATE FUNCTION vkf_retrain(
    model regclass,
    metric text DEFAULT NULL,
    min_score double precision DEFAULT NULL,
    max_drop double precision DEFAULT NULL,
    on_reject text DEFAULT 'record',
    keep integer DEFAULT 10,
    refit boolean DEFAULT false
) RETURNS vkf_training
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION vkf_retrain IS
    'trains a model again as its owner, with the source, features and options that it remembers';

CREATE FUNCTION vkf_versions(model regclass, active_only boolean DEFAULT false)
RETURNS TABLE (
    version integer, active boolean, reason text, edited boolean,
    trained_at timestamptz, seconds double precision, method text, source text, target text,
    rows_seen bigint, rows_skipped bigint, rows_used bigint, attributes integer, hypotheses integer,
    accuracy double precision, balanced_accuracy double precision, f1 double precision,
    auc double precision, log_loss double precision,
    draws bigint, accepted bigint, steps bigint, options jsonb,
    rmse double precision, mae double precision, r2 double precision,
    metric text, score double precision, baseline double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 10;
COMMENT ON FUNCTION vkf_versions IS 'the history of a model';

CREATE FUNCTION vkf_compare(
    model regclass,
    source regclass,
    version integer DEFAULT NULL,
    other integer DEFAULT NULL,
    OUT rows bigint, OUT changed double precision,
    OUT mean double precision, OUT other_mean double precision, OUT mean_difference double precision,
    OUT metric text, OUT score double precision, OUT other_score double precision, OUT rules_kept integer
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION vkf_compare(regclass, regclass, integer, integer) IS
    'how two versions of a model differ on the rows of a relation';

CREATE FUNCTION vkf_activate(model regclass, version integer) RETURNS integer
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION vkf_activate IS 'makes a version of a model the one that predicts';

CREATE FUNCTION vkf_export(model regclass, version integer DEFAULT NULL) RETURNS jsonb
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION vkf_export IS 'a version of a model as one portable value';

CREATE FUNCTION vkf_import(model text, exported jsonb, activate boolean DEFAULT true)
RETURNS vkf_training
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION vkf_import IS 'stores an exported model as a version of a model';

-- OFFSET keeps the privilege checks ahead of the call. The casts make each match exact, so that
-- no function or operator that is already in the schema is preferred.
CREATE VIEW vkf_models AS
SELECT
    m.oid::regclass AS model, pg_get_userbyid(m.relowner) AS owner,
    v.version, v.edited, v.trained_at, v.method, v.source, v.target,
    v.rows_used, v.hypotheses, v.accuracy, v.metric, v.score
FROM (
    SELECT oid, relowner
    FROM pg_catalog.pg_class
    WHERE reloftype = 'vkf_hypothesis'::regtype::oid
        AND relkind = 'r'
        AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())
        AND relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'heap')
        AND has_schema_privilege(relnamespace, 'USAGE'::text)
        AND has_table_privilege(oid, 'SELECT'::text)
        AND NOT row_security_active(oid)
    OFFSET 0
) AS m
LEFT JOIN LATERAL (SELECT * FROM vkf_versions(m.oid::regclass, true) LIMIT 1) AS v ON true;
COMMENT ON VIEW vkf_models IS 'the models that the current user may read, with their active versions';
GRANT SELECT ON vkf_models TO PUBLIC;

CREATE FUNCTION vkf_running_calls()
RETURNS TABLE (pid integer, phase text, done bigint, total bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION vkf_running_calls() IS 'the counters behind the view vkf_progress';
GRANT EXECUTE ON FUNCTION vkf_running_calls() TO PUBLIC;

CREATE VIEW vkf_progress AS
SELECT a.pid, a.datname, a.usename, a.query_start, c.phase, c.done, c.total
FROM pg_catalog.pg_stat_activity AS a JOIN vkf_running_calls() AS c ON c.pid OPERATOR(pg_catalog.=) a.pid;
COMMENT ON VIEW vkf_progress IS 'the long vkf_pg calls that are running';
GRANT SELECT ON vkf_progress TO PUBLIC;
