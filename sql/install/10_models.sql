\echo Use "CREATE EXTENSION vkf_pg" to load this file. \quit

-- Users' tables depend on this type, so it never changes. Only the header's format does.
CREATE TYPE vkf_hypothesis AS (
    version integer,
    id integer,
    class text,
    weight double precision,
    intent bit varying,
    premise bit varying,
    support bigint,
    counter_examples bigint,
    active boolean,
    header jsonb
);
COMMENT ON TYPE vkf_hypothesis IS
    'a row of a model: a hypothesis, or with id 0 the header of a version';

CREATE FUNCTION vkf_rules(model regclass, version integer DEFAULT NULL)
RETURNS TABLE (
    id integer, class text, weight double precision, rule text,
    support bigint, counter_examples bigint, intent bit varying, premise bit varying
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 200;
COMMENT ON FUNCTION vkf_rules IS 'the hypotheses of a model, each with its rule as an SQL condition';

CREATE FUNCTION vkf_attributes(model regclass, version integer DEFAULT NULL)
RETURNS TABLE ("bit" integer, attribute text, column_name text, scale text, rule text)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 200;
COMMENT ON FUNCTION vkf_attributes IS 'what each bit of a model''s intents means, from bit 0';

CREATE FUNCTION vkf_row_support(request internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_row_support IS 'planner support: passes a row column by column';

CREATE FUNCTION vkf_columns(names text[], VARIADIC columns "any") RETURNS record
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_columns(text[], "any") IS 'a row as separate columns; only the planner calls it';
-- Users need the helpers without naming them, so default privileges must not withhold them.
GRANT EXECUTE ON FUNCTION vkf_columns(text[], "any") TO PUBLIC;

CREATE FUNCTION vkf_announce_edit() RETURNS trigger
AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION vkf_announce_edit() IS 'the trigger by which a model tells its readers of an edit';
GRANT EXECUTE ON FUNCTION vkf_announce_edit() TO PUBLIC;
