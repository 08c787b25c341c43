CREATE TYPE vkf_metrics AS (
    rows bigint, accuracy double precision, balanced_accuracy double precision,
    "precision" double precision, recall double precision, f1 double precision,
    auc double precision, average_precision double precision, log_loss double precision,
    undetermined bigint, contradictory bigint,
    rmse double precision, mae double precision, r2 double precision, d2 double precision,
    deviance double precision, pinball_loss double precision, coverage double precision
);
COMMENT ON TYPE vkf_metrics IS 'how well predictions match the truth';

CREATE FUNCTION vkf_evaluate(
    model regclass,
    source regclass,
    positive text DEFAULT NULL,
    threshold double precision DEFAULT NULL,
    version integer DEFAULT NULL
) RETURNS vkf_metrics
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION vkf_evaluate IS 'the metrics of a model on the rows of a relation';

CREATE FUNCTION vkf_confusion(
    model regclass,
    source regclass,
    version integer DEFAULT NULL,
    positive text DEFAULT NULL,
    threshold double precision DEFAULT NULL
) RETURNS TABLE (actual text, predicted text, rows bigint, weight double precision)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION vkf_confusion IS 'the rows of a relation, counted by true and predicted class';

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
COMMENT ON FUNCTION vkf_gains IS 'what each cut-off on the probability of a class flags in a relation';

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
COMMENT ON FUNCTION vkf_metrics_combine IS 'joins the metrics of two parallel workers';

CREATE FUNCTION vkf_metrics_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_serialize IS 'sends unfinished metrics to another process';

CREATE FUNCTION vkf_metrics_deserialize(bytes bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_deserialize IS 'receives unfinished metrics from another process';

CREATE FUNCTION vkf_metrics_final(state internal) RETURNS vkf_metrics
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION vkf_metrics_final IS 'finishes aggregated metrics';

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

CREATE FUNCTION vkf_drift(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS TABLE (
    column_name text, psi double precision, null_share double precision, unseen_share double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 20;
COMMENT ON FUNCTION vkf_drift IS 'how far each column of a relation has moved from a model''s training rows';

CREATE FUNCTION vkf_segments(
    source regclass, target text, class text DEFAULT NULL, top integer DEFAULT 5,
    min_support bigint DEFAULT NULL, max_conditions integer DEFAULT 3,
    features text[] DEFAULT NULL, exclude text[] DEFAULT NULL, scales jsonb DEFAULT NULL
) RETURNS TABLE (
    rule text, rows bigint, rate double precision, lift double precision,
    rate_low double precision, rate_high double precision, class text
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 5;
COMMENT ON FUNCTION vkf_segments IS 'the segments of a relation where a class or a quantity stands out';
