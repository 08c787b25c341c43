CREATE TYPE vkf_training AS (
    model regclass,
    version integer,
    activated boolean,
    reason text,
    rows_seen bigint,
    rows_used bigint,
    attributes integer,
    hypotheses integer,
    accuracy double precision,
    seconds double precision
);
COMMENT ON TYPE vkf_training IS 'what a training reports';

CREATE FUNCTION vkf_train(
    model text,
    source regclass,
    target text,
    method text DEFAULT 'weighted',
    features text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    scales jsonb DEFAULT NULL,
    validation regclass DEFAULT NULL,
    max_rules bigint DEFAULT NULL,
    class_weight text DEFAULT NULL,
    positive text DEFAULT NULL,
    hypotheses bigint DEFAULT NULL,
    epsilon double precision DEFAULT NULL,
    delta double precision DEFAULT NULL,
    abduction boolean DEFAULT NULL,
    min_support bigint DEFAULT NULL,
    max_counter_examples bigint DEFAULT NULL,
    max_rows bigint DEFAULT NULL,
    max_seconds double precision DEFAULT NULL,
    seed bigint DEFAULT 0,
    activate boolean DEFAULT true
) RETURNS vkf_training
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION vkf_train IS 'learns rules from a relation, and stores them as a version of a model';

CREATE FUNCTION vkf_sample_size(attributes bigint, epsilon double precision, delta double precision)
RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_sample_size IS 'the number of hypotheses that the sample-size theorem asks for';
