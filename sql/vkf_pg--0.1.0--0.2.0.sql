\echo Use "ALTER EXTENSION vkf_pg UPDATE" to load this file. \quit

DROP FUNCTION vkf_columns(text[], "any", "any");
CREATE FUNCTION vkf_columns(names text[], VARIADIC columns "any") RETURNS record
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_columns(text[], "any") IS 'a row as separate columns; only the planner calls it';
-- Users need the helpers without naming them, so default privileges must not withhold them.
GRANT EXECUTE ON FUNCTION vkf_columns(text[], "any") TO PUBLIC;

CREATE FUNCTION vkf_announce_edit() RETURNS trigger
AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION vkf_announce_edit() IS 'the trigger by which a model tells its readers of an edit';
GRANT EXECUTE ON FUNCTION vkf_announce_edit() TO PUBLIC;

CREATE FUNCTION vkf_running_calls()
RETURNS TABLE (pid integer, phase text, done bigint, total bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION vkf_running_calls() IS 'the counters behind the view vkf_progress';
GRANT EXECUTE ON FUNCTION vkf_running_calls() TO PUBLIC;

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

-- Functions whose arguments or results grow are made anew. The old ones step aside until their
-- rights have been copied.
DO $$
DECLARE
    f record;
BEGIN
    FOR f IN
        SELECT p.oid::pg_catalog.regprocedure AS signature, p.proname
        FROM pg_catalog.pg_proc AS p
        JOIN pg_catalog.pg_depend AS d ON d.objid OPERATOR(pg_catalog.=) p.oid
        JOIN pg_catalog.pg_extension AS e ON e.oid OPERATOR(pg_catalog.=) d.refobjid
        WHERE d.classid OPERATOR(pg_catalog.=) p.tableoid AND d.deptype OPERATOR(pg_catalog.=) 'e'
            AND e.extname OPERATOR(pg_catalog.=) 'vkf_pg'
            AND p.proname OPERATOR(pg_catalog.=) ANY (
                '{vkf_train, vkf_train_context, vkf_fit, vkf_cross_validate, vkf_confusion, vkf_versions,
                  vkf_reasons, vkf_to_sql}')
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s RENAME TO "%s of 0.1.0"', f.signature, f.proname);
    END LOOP;
END
$$;

ALTER TYPE vkf_training
    ADD ATTRIBUTE metric text CASCADE,
    ADD ATTRIBUTE score double precision CASCADE,
    ADD ATTRIBUTE baseline double precision CASCADE;

ALTER TYPE vkf_metrics
    ADD ATTRIBUTE rmse double precision CASCADE,
    ADD ATTRIBUTE mae double precision CASCADE,
    ADD ATTRIBUTE r2 double precision CASCADE,
    ADD ATTRIBUTE d2 double precision CASCADE,
    ADD ATTRIBUTE deviance double precision CASCADE,
    ADD ATTRIBUTE pinball_loss double precision CASCADE,
    ADD ATTRIBUTE coverage double precision CASCADE;

CREATE FUNCTION vkf_from_csv(content text) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_from_csv(text) IS
    'reads a cross table that a spreadsheet saved';

CREATE FUNCTION vkf_association_rules(
    context vkf_context, min_support bigint DEFAULT 1, min_confidence double precision DEFAULT 0,
    max_length bigint DEFAULT NULL, basis boolean DEFAULT false, class text DEFAULT NULL,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (
    premise text[], conclusion text[], support bigint, confidence double precision,
    lift double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_association_rules(vkf_context, bigint, double precision, bigint, boolean, text, bigint) IS
    'which attributes tend to come with which others';

CREATE FUNCTION vkf_predict_value(
    model regclass, "row" "any", version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_value(regclass, "any", integer, text) IS
    'the quantity that a model predicts for a row';

CREATE FUNCTION vkf_predict_value_with(model jsonb, "row" "any", missing text DEFAULT NULL)
RETURNS double precision
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_value_with(jsonb, "any", text) IS
    'the quantity that an exported model predicts for a row';

CREATE FUNCTION vkf_confusion(
    model regclass,
    source regclass,
    version integer DEFAULT NULL,
    positive text DEFAULT NULL,
    threshold double precision DEFAULT NULL
) RETURNS TABLE (actual text, predicted text, rows bigint, weight double precision)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION vkf_confusion(regclass, regclass, integer, text, double precision) IS
    'the rows of a relation, counted by true and predicted class';

CREATE FUNCTION vkf_segments(
    source regclass, target text, class text DEFAULT NULL, top integer DEFAULT 5,
    min_support bigint DEFAULT NULL, max_conditions integer DEFAULT 3,
    features text[] DEFAULT NULL, exclude text[] DEFAULT NULL, scales jsonb DEFAULT NULL
) RETURNS TABLE (
    rule text, rows bigint, rate double precision, lift double precision,
    rate_low double precision, rate_high double precision, class text
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 5;
COMMENT ON FUNCTION vkf_segments(regclass, text, text, integer, bigint, integer, text[], text[], jsonb) IS
    'the segments of a relation where a class or a quantity stands out';

CREATE FUNCTION vkf_gains(
    model regclass,
    source regclass,
    positive text DEFAULT NULL,
    steps integer DEFAULT 100,
    version integer DEFAULT NULL
) RETURNS TABLE (
    threshold double precision, flagged double precision,
    true_positives double precision, false_positives double precision,
    "precision" double precision, recall double precision, lift double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 100;
COMMENT ON FUNCTION vkf_gains(regclass, regclass, text, integer, integer) IS
    'what each cut-off on the probability of a class flags in a relation';

CREATE FUNCTION vkf_metrics_step(state internal, actual "any", predicted "any") RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION vkf_metrics_step(internal, "any", "any") IS 'adds a row to vkf_metrics';

CREATE FUNCTION vkf_metrics_step(
    state internal, actual "any", predicted "any", weight double precision
) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION vkf_metrics_step(internal, "any", "any", double precision) IS
    'adds a weighted row to vkf_metrics';

CREATE FUNCTION vkf_metrics_combine(state internal, other internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_combine(internal, internal) IS
    'joins the metrics of two parallel workers';

CREATE FUNCTION vkf_metrics_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_serialize(internal) IS
    'sends unfinished metrics to another process';

CREATE FUNCTION vkf_metrics_deserialize(bytes bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_deserialize(bytea, internal) IS
    'receives unfinished metrics from another process';

CREATE FUNCTION vkf_metrics_final(state internal) RETURNS vkf_metrics
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_final(internal) IS
    'finishes aggregated metrics';

CREATE AGGREGATE vkf_metrics(actual "any", predicted "any") (
    SFUNC = vkf_metrics_step, STYPE = internal, SSPACE = 512,
    COMBINEFUNC = vkf_metrics_combine, FINALFUNC = vkf_metrics_final,
    SERIALFUNC = vkf_metrics_serialize, DESERIALFUNC = vkf_metrics_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE vkf_metrics("any", "any") IS
    'the metrics of predicted classes, probabilities or values';

CREATE AGGREGATE vkf_metrics(actual "any", predicted "any", weight double precision) (
    SFUNC = vkf_metrics_step, STYPE = internal, SSPACE = 512,
    COMBINEFUNC = vkf_metrics_combine, FINALFUNC = vkf_metrics_final,
    SERIALFUNC = vkf_metrics_serialize, DESERIALFUNC = vkf_metrics_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE vkf_metrics("any", "any", double precision) IS
    'the metrics of predicted classes, probabilities or values, with row weights';

CREATE FUNCTION vkf_reasons(
    model regclass, "row" "any", class text DEFAULT NULL, top integer DEFAULT 5,
    version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS TABLE (class text, column_name text, value text, contribution double precision, reason text)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 5 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_reasons(regclass, "any", text, integer, integer, text) IS
    'what sets a row''s prediction apart from that of the average row';

CREATE FUNCTION vkf_to_sql(
    model regclass, version integer DEFAULT NULL, class text DEFAULT NULL, subquery boolean DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION vkf_to_sql(regclass, integer, text, boolean) IS
    'a plain SQL expression that predicts as a model does';

CREATE FUNCTION vkf_effects(model regclass, column_name text DEFAULT NULL, version integer DEFAULT NULL)
RETURNS TABLE (column_name text, class text, rule text, share double precision, effect double precision)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION vkf_effects(regclass, text, integer) IS
    'what each range or label of a column adds to a model''s score';

CREATE FUNCTION vkf_scorecard(
    model regclass, points double precision DEFAULT 600, odds double precision DEFAULT 50,
    doubling double precision DEFAULT 20, positive text DEFAULT NULL, version integer DEFAULT NULL
) RETURNS TABLE (column_name text, rule text, points integer)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION vkf_scorecard(regclass, double precision, double precision, double precision, text, integer) IS
    'an additive model of two classes in whole points';

CREATE OR REPLACE FUNCTION vkf_retrain(
    model regclass,
    metric text DEFAULT NULL,
    min_score double precision DEFAULT NULL,
    max_drop double precision DEFAULT NULL,
    on_reject text DEFAULT 'record',
    keep integer DEFAULT 10
) RETURNS vkf_training
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION vkf_retrain(regclass, text, double precision, double precision, text, integer) IS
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
COMMENT ON FUNCTION vkf_versions(regclass, boolean) IS
    'the history of a model';

CREATE OR REPLACE VIEW vkf_models AS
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

DO $create$
DECLARE
    options CONSTANT text[] := ARRAY[
        ['all', 'method text DEFAULT ''weighted'''],
        ['all', 'features text[] DEFAULT NULL'],
        ['all', 'exclude text[] DEFAULT NULL'],
        ['reads', 'scales jsonb DEFAULT NULL'],
        ['stores', 'validation regclass DEFAULT NULL'],
        ['all', 'max_rules bigint DEFAULT NULL'],
        ['all', 'class_weight text DEFAULT NULL'],
        ['all', 'positive text DEFAULT NULL'],
        ['all', 'hypotheses bigint DEFAULT NULL'],
        ['all', 'epsilon double precision DEFAULT NULL'],
        ['all', 'delta double precision DEFAULT NULL'],
        ['all', 'abduction boolean DEFAULT NULL'],
        ['all', 'min_support bigint DEFAULT NULL'],
        ['all', 'max_counter_examples bigint DEFAULT NULL'],
        ['all', 'max_rows bigint DEFAULT NULL'],
        ['all', 'max_seconds double precision DEFAULT NULL'],
        ['all', 'seed bigint DEFAULT 0'],
        ['stores', 'activate boolean DEFAULT true'],
        ['all', 'task text DEFAULT NULL'],
        ['all', 'loss text DEFAULT NULL'],
        ['all', 'quantile double precision DEFAULT NULL'],
        ['all', 'weights text DEFAULT NULL'],
        ['all', 'group_by text DEFAULT NULL'],
        ['all', 'order_by text DEFAULT NULL'],
        ['all', 'effort text DEFAULT NULL'],
        ['all', 'monotone jsonb DEFAULT NULL'],
        ['all', 'max_conditions bigint DEFAULT NULL']
    ];
    f record;
    entry text[];
BEGIN
    FOR f IN
        SELECT * FROM (VALUES
            ('vkf_train', 'model text, source regclass, target text',
                ARRAY['all', 'reads', 'stores'], 'vkf_training', 'VOLATILE PARALLEL UNSAFE',
                'learns rules from a relation, and stores them as a version of a model'),
            ('vkf_train_context', 'model text, context vkf_context',
                ARRAY['all', 'stores'], 'vkf_training', 'VOLATILE PARALLEL UNSAFE',
                'learns rules from a context, and stores them as a version of a model'),
            ('vkf_fit', 'context vkf_context',
                ARRAY['all'], 'jsonb', 'STABLE PARALLEL SAFE COST 100000',
                'learns rules from a context, and returns them as an exported model'),
            ('vkf_cross_validate', 'source regclass, target text, folds integer DEFAULT 5',
                ARRAY['all', 'reads'],
                'TABLE (
                    fold integer, rows bigint, accuracy double precision,
                    balanced_accuracy double precision, "precision" double precision,
                    recall double precision, f1 double precision, auc double precision,
                    average_precision double precision, log_loss double precision,
                    undetermined bigint, contradictory bigint, rules integer,
                    rmse double precision, mae double precision, r2 double precision,
                    d2 double precision, deviance double precision, pinball_loss double precision,
                    coverage double precision
                )',
                'STABLE PARALLEL UNSAFE COST 10000 ROWS 5',
                'the metrics of a way of training on each fold of a relation')
        ) AS list (name, arguments, takes, result, properties, purpose)
    LOOP
        FOREACH entry SLICE 1 IN ARRAY options LOOP
            IF entry[1] OPERATOR(pg_catalog.=) ANY (f.takes) THEN
                f.arguments := pg_catalog.concat(f.arguments, ', ', entry[2]);
            END IF;
        END LOOP;
        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION %1$s(%2$s) RETURNS %3$s AS 'MODULE_PATHNAME' LANGUAGE c %4$s;
            COMMENT ON FUNCTION %1$s(%6$s) IS %5$L;
        $sql$, f.name, f.arguments, f.result, f.properties, f.purpose,
            pg_catalog.regexp_replace(f.arguments, ' DEFAULT [^,]*', '', 'g'));
    END LOOP;
END
$create$;

-- GRANT records which roles a function depends on. But in this script it also makes the rights
-- count as the extension's own, which pg_dump leaves out, so the function joins again without them.
DO $$
DECLARE
    f record;
    grantee pg_catalog.regrole;
BEGIN
    FOR f IN
        SELECT was.oid::pg_catalog.regprocedure AS was, now.oid::pg_catalog.regprocedure AS now,
            was.proowner::pg_catalog.regrole AS owner, was.proacl, now.proacl AS given
        FROM pg_catalog.pg_proc AS was, pg_catalog.pg_proc AS now, pg_catalog.pg_extension AS e,
            pg_catalog.pg_depend AS a, pg_catalog.pg_depend AS b
        WHERE e.extname OPERATOR(pg_catalog.=) 'vkf_pg'
            AND was.proname OPERATOR(pg_catalog.=) pg_catalog.concat(now.proname, ' of 0.1.0')
            AND a.refobjid OPERATOR(pg_catalog.=) e.oid AND a.deptype OPERATOR(pg_catalog.=) 'e'
            AND b.refobjid OPERATOR(pg_catalog.=) e.oid AND b.deptype OPERATOR(pg_catalog.=) 'e'
            AND a.objid OPERATOR(pg_catalog.=) was.oid AND a.classid OPERATOR(pg_catalog.=) was.tableoid
            AND b.objid OPERATOR(pg_catalog.=) now.oid AND b.classid OPERATOR(pg_catalog.=) now.tableoid
    LOOP
        FOR grantee IN
            SELECT a.grantee FROM pg_catalog.aclexplode(f.given) AS a WHERE a.grantee OPERATOR(pg_catalog.<>) 0::pg_catalog.oid
        LOOP
            EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM %s', f.now, grantee);
        END LOOP;
        EXECUTE pg_catalog.format('ALTER FUNCTION %s OWNER TO %s', f.now, f.owner);
        FOR grantee IN
            SELECT a.grantee FROM pg_catalog.aclexplode(f.proacl) AS a WHERE a.grantee OPERATOR(pg_catalog.<>) 0::pg_catalog.oid
        LOOP
            EXECUTE pg_catalog.format('GRANT EXECUTE ON FUNCTION %s TO %s', f.now, grantee);
        END LOOP;
        EXECUTE pg_catalog.format('ALTER EXTENSION vkf_pg DROP FUNCTION %s', f.now);
        UPDATE pg_catalog.pg_proc SET proacl = NULL WHERE oid OPERATOR(pg_catalog.=) f.now::pg_catalog.oid;
        EXECUTE pg_catalog.format('ALTER EXTENSION vkf_pg ADD FUNCTION %s', f.now);
        UPDATE pg_catalog.pg_proc SET proacl = f.proacl WHERE oid OPERATOR(pg_catalog.=) f.now::pg_catalog.oid;
        EXECUTE pg_catalog.format('DROP FUNCTION %s', f.was);
    END LOOP;
END
$$;

CREATE FUNCTION vkf_sample_class(orders bytea, "row" record) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_sample_class(bytea, record) IS
    'counts the classes of a training on the workers of Citus';

CREATE FUNCTION vkf_sample_priority(orders bytea, "row" record) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION vkf_sample_priority(bytea, record) IS
    'draws the sample of a training on the workers of Citus';
