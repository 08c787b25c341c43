\echo Use "ALTER EXTENSION vkf_pg UPDATE" to load this file. \quit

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
                '{vkf_train, vkf_train_context, vkf_fit, vkf_cross_validate}')
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s RENAME TO "%s of 0.2.0"', f.signature, f.proname);
    END LOOP;
END
$$;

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
        ['all', 'max_conditions bigint DEFAULT NULL'],
        ['all', 'unseen text DEFAULT NULL']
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
            COMMENT ON FUNCTION %1$s IS %5$L;
        $sql$, f.name, f.arguments, f.result, f.properties, f.purpose);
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
            AND was.proname OPERATOR(pg_catalog.=) pg_catalog.concat(now.proname, ' of 0.2.0')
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
