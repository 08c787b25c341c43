-- The functions that train, with the options that they share. Each option is for all of these
-- functions, for those that read a relation, or for those that store a model. Callers may pass
-- arguments by position, so a new option goes last.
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
