CREATE FUNCTION vkf_context_combine(state internal, other internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_combine IS 'joins the states of two parallel workers';

CREATE FUNCTION vkf_context_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_serialize IS 'sends a state to another process';

CREATE FUNCTION vkf_context_deserialize(bytes bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_deserialize IS 'receives a state from another process';

CREATE FUNCTION vkf_context_final(state internal) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_final IS 'finishes an aggregated context';

-- Aggregates have no default arguments, so each length of the argument list is an aggregate of
-- its own. Their state is internal, which makes Citus gather rows; with a state of an ordinary
-- type it would reject the polymorphic arguments.
DO $create$
DECLARE
    a record;
    arguments text;
BEGIN
    FOR a IN
        SELECT * FROM (VALUES
            ('vkf_context_agg', 'vkf_context_step', 1,
                ARRAY['"row" record', 'target text', 'scales jsonb'], 'table rows'),
            ('vkf_itemset_agg', 'vkf_itemset_step', 1,
                ARRAY['items anyarray', 'label "any"', 'key "any"'], 'a set of attributes per object'),
            ('vkf_bits_agg', 'vkf_itemset_step', 1,
                ARRAY['bits bit varying', 'label "any"', 'key "any"'], 'a bit string per object'),
            ('vkf_incidence_agg', 'vkf_incidence_step', 2,
                ARRAY['object "any"', 'attribute "any"', 'label "any"'], 'one row per cross'),
            ('vkf_context_merge', 'vkf_context_merge_step', 1,
                ARRAY['context vkf_context'], 'other contexts')
        ) AS list (name, symbol, required, arguments, input)
    LOOP
        FOR given IN a.required .. pg_catalog.cardinality(a.arguments) LOOP
            arguments := pg_catalog.array_to_string(a.arguments[:given], ', ');
            EXECUTE pg_catalog.format($sql$
                CREATE FUNCTION %1$s_step(state internal, %2$s) RETURNS internal
                AS 'MODULE_PATHNAME', %3$L LANGUAGE c STABLE PARALLEL SAFE COST 20;
                COMMENT ON FUNCTION %1$s_step(internal, %2$s) IS 'adds a row to %1$s';
                CREATE AGGREGATE %1$s(%2$s) (
                    SFUNC = %1$s_step, STYPE = internal, SSPACE = 16384,
                    COMBINEFUNC = vkf_context_combine, FINALFUNC = vkf_context_final,
                    SERIALFUNC = vkf_context_serialize, DESERIALFUNC = vkf_context_deserialize,
                    PARALLEL = SAFE
                );
                COMMENT ON AGGREGATE %1$s(%2$s) IS 'builds a context from %4$s';
            $sql$, a.name, arguments, a.symbol, a.input);
        END LOOP;
    END LOOP;
END
$create$;
