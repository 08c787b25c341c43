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
    seconds double precision,
    metric text,
    score double precision,
    baseline double precision
);
COMMENT ON TYPE vkf_training IS 'what a training reports';

CREATE FUNCTION vkf_sample_size(attributes bigint, epsilon double precision, delta double precision)
RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_sample_size IS 'the number of hypotheses that the sample-size theorem asks for';

CREATE FUNCTION vkf_sample_class(orders bytea, "row" record) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_sample_class IS 'counts the classes of a training on the workers of Citus';

CREATE FUNCTION vkf_sample_priority(orders bytea, "row" record) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION vkf_sample_priority IS 'draws the sample of a training on the workers of Citus';
