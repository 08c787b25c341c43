-- One "any" argument takes table rows, records and JSON alike; overloads would be ambiguous.
CREATE FUNCTION vkf_predict(
    model regclass, "row" "any", version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict IS 'the class that a model predicts for a row';

CREATE FUNCTION vkf_predict_probabilities(
    model regclass, "row" "any", version bigint DEFAULT NULL, missing text DEFAULT NULL
) RETURNS jsonb
AS 'MODULE_PATHNAME', 'vkf_predict_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 40 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_probabilities(regclass, "any", bigint, text) IS
    'the probability of each class for a row';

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

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class text, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_class_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", text, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class integer, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_integer_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", integer, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_predict_proba(
    model regclass, "row" "any", class boolean, version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME', 'vkf_predict_boolean_proba'
LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_proba(regclass, "any", boolean, integer, text) IS
    'the probability of one class for a row';

CREATE FUNCTION vkf_encode(
    model regclass, "row" "any", version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS bit varying
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 40 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_encode IS 'the attributes of a row, as a bit string like a model''s premises';

-- This function reads no table, so Citus and postgres_fdw can send it to other servers.
CREATE FUNCTION vkf_predict_with(model jsonb, "row" "any", missing text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_with IS 'the class that an exported model predicts for a row';

CREATE FUNCTION vkf_predict_value(
    model regclass, "row" "any", version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS double precision
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_value(regclass, "any", integer, text) IS
    'the quantity that a model predicts for a row';

CREATE TYPE vkf_interval AS (prediction double precision, low double precision, high double precision);
COMMENT ON TYPE vkf_interval IS 'a predicted quantity, and the range that the true value is likely to be in';

CREATE FUNCTION vkf_predict_interval(
    model regclass, "row" "any", level double precision DEFAULT 0.9, version integer DEFAULT NULL,
    missing text DEFAULT NULL
) RETURNS vkf_interval
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 25 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_interval(regclass, "any", double precision, integer, text) IS
    'the quantity that a model predicts for a row, with an interval';

CREATE FUNCTION vkf_predict_value_with(model jsonb, "row" "any", missing text DEFAULT NULL)
RETURNS double precision
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_predict_value_with(jsonb, "any", text) IS
    'the quantity that an exported model predicts for a row';
