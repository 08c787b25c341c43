\echo Use "ALTER EXTENSION vkf_pg UPDATE" to load this file. \quit

-- Views keep the function that they were made with, so it stays under a name of its own.
ALTER FUNCTION vkf_predict_proba(regclass, "any", bigint, text) RENAME TO vkf_predict_probabilities;

-- A version has a type of its own here, so that a third argument is a class whatever its type.
CREATE DOMAIN vkf_version AS bigint;
COMMENT ON DOMAIN vkf_version IS 'the number of a model''s version';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", version vkf_version DEFAULT NULL, missing text DEFAULT NULL
) RETURNS jsonb
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 40 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", vkf_version, text) IS
    'the probability of each class for a row';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class smallint, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_integer_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", smallint, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class bigint, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_integer_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", bigint, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class numeric, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_integer_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", numeric, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_factors(
    context vkf_context, coverage double precision DEFAULT 1, max_results bigint DEFAULT NULL,
    class text DEFAULT NULL, extents boolean DEFAULT false
) RETURNS TABLE (
    rule text, attributes text[], intent bit varying, support bigint, extent text[],
    covered double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_factors(vkf_context, double precision, bigint, text, boolean) IS
    'few concepts that together cover the crosses of a context';

CREATE FUNCTION vkf_reduce(context vkf_context) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_reduce(vkf_context) IS 'the smallest context that has the same lattice';

CREATE FUNCTION vkf_introducers(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    extents boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    id integer, above integer[], own_attributes text[], own_objects text[],
    rule text, attributes text[], intent bit varying, support bigint, extent text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers(vkf_context, text, bigint, boolean, bigint) IS
    'the concepts that introduce an object or an attribute, with their covering edges';

CREATE FUNCTION vkf_introducers_dot(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers_dot(vkf_context, text, bigint) IS
    'the line diagram of the introducers, for Graphviz';

CREATE FUNCTION vkf_introducers_svg(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers_svg(vkf_context, text, bigint) IS
    'the line diagram of the introducers, as a picture';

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
                '{vkf_train, vkf_train_context, vkf_fit, vkf_cross_validate, vkf_retrain}')
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s RENAME TO "%s of 0.2.0"', f.signature, f.proname);
    END LOOP;
END
$$;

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
COMMENT ON FUNCTION vkf_retrain(regclass, text, double precision, double precision, text, integer, boolean) IS
    'trains a model again as its owner, with the source, features and options that it remembers';

CREATE TYPE vkf_interval AS (prediction double precision, low double precision, high double precision);
COMMENT ON TYPE vkf_interval IS 'a predicted quantity, and the range that the true value is likely to be in';

CREATE FUNCTION vkf_predict_interval(
    model regclass, "row" "any", level double precision DEFAULT 0.9, version integer DEFAULT NULL,
    missing text DEFAULT NULL
) RETURNS vkf_interval
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 25 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_interval(regclass, "any", double precision, integer, text) IS
    'the quantity that a model predicts for a row, with an interval';

CREATE FUNCTION vkf_features(model regclass, version integer DEFAULT NULL)
RETURNS TABLE (column_name text, description text, expression text)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 20;
COMMENT ON FUNCTION vkf_features(regclass, integer) IS
    'the columns that a model derives from related tables';

CREATE FUNCTION vkf_features_query(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION vkf_features_query(regclass, regclass, integer) IS
    'a plain query that gives the rows of a relation with the derived columns of a model';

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

-- The functions that train, with the options that they share. Each option is for all of them, for
-- those that read a relation, or for those that store a model. Callers may pass arguments by
-- position, so a new option goes last.
DO $create$
DECLARE
    options CONSTANT text[] := ARRAY[
        ['all', 'method text DEFAULT ''weighted'''],
        ['all', 'features text[] DEFAULT NULL'],
        ['all', 'exclude text[] DEFAULT NULL'],
        ['reads', 'scales jsonb DEFAULT NULL'],
        ['stores', 'validation regclass DEFAULT NULL'],
        ['all', 'max_rules bigint DEFAULT NULL'],
        ['all', 'class_weight anycompatible DEFAULT NULL::text'],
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
        ['all', 'max_conditions bigint DEFAULT NULL'],
        ['all', 'unseen text DEFAULT NULL'],
        ['all', 'undecided text DEFAULT NULL'],
        ['all', 'linear text[] DEFAULT NULL'],
        ['all', 'exposure text DEFAULT NULL'],
        ['all', 'power double precision DEFAULT NULL'],
        ['reads', 'related regclass[] DEFAULT NULL'],
        ['reads', 'as_of text DEFAULT NULL'],
        ['reads', 'links jsonb DEFAULT NULL'],
        ['reads', 'times jsonb DEFAULT NULL']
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
            was.proowner::pg_catalog.regrole AS owner, was.proacl, now.proacl AS given,
            was.proname OPERATOR(pg_catalog.~~) '% of 0.2.0' AS is_replaced
        FROM pg_catalog.pg_proc AS was, pg_catalog.pg_proc AS now, pg_catalog.pg_extension AS e,
            pg_catalog.pg_depend AS a, pg_catalog.pg_depend AS b
        WHERE e.extname OPERATOR(pg_catalog.=) 'vkf_pg'
            AND (was.proname OPERATOR(pg_catalog.=) pg_catalog.concat(now.proname, ' of 0.2.0')
                OR (was.oid, now.oid) OPERATOR(pg_catalog.=) ANY (
                    SELECT a::pg_catalog.regprocedure::pg_catalog.oid, b::pg_catalog.regprocedure::pg_catalog.oid
                    FROM (VALUES
                        ('vkf_predict_probabilities(regclass, "any", bigint, text)',
                            'vkf_predict_proba(regclass, "any", vkf_version, text)'),
                        ('vkf_predict_proba(regclass, "any", integer, integer, text)',
                            'vkf_predict_proba(regclass, "any", smallint, integer, text)'),
                        ('vkf_predict_proba(regclass, "any", integer, integer, text)',
                            'vkf_predict_proba(regclass, "any", bigint, integer, text)'),
                        ('vkf_predict_proba(regclass, "any", integer, integer, text)',
                            'vkf_predict_proba(regclass, "any", numeric, integer, text)')
                    ) AS siblings (a, b)))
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
        IF f.is_replaced THEN
            EXECUTE pg_catalog.format('DROP FUNCTION %s', f.was);
        END IF;
    END LOOP;
END
$$;
