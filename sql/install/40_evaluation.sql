CREATE TYPE vkf_metrics AS (
    rows bigint, accuracy double precision, balanced_accuracy double precision,
    "precision" double precision, recall double precision, f1 double precision,
    auc double precision, average_precision double precision, log_loss double precision,
    undetermined bigint, contradictory bigint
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

CREATE FUNCTION vkf_confusion(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS TABLE (actual text, predicted text, rows bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION vkf_confusion IS 'the rows of a relation, counted by true and predicted class';

CREATE FUNCTION vkf_cross_validate(
    source regclass,
    target text,
    folds integer DEFAULT 5,
    method text DEFAULT 'weighted',
    features text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    scales jsonb DEFAULT NULL,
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
    seed bigint DEFAULT 0
) RETURNS TABLE (
    fold integer, rows bigint, accuracy double precision, balanced_accuracy double precision,
    "precision" double precision, recall double precision, f1 double precision,
    auc double precision, average_precision double precision, log_loss double precision,
    undetermined bigint, contradictory bigint, rules integer
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 5;
COMMENT ON FUNCTION vkf_cross_validate IS 'the metrics of a way of training on each fold of a relation';

CREATE FUNCTION vkf_drift(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS TABLE (
    column_name text, psi double precision, null_share double precision, unseen_share double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 20;
COMMENT ON FUNCTION vkf_drift IS 'how far each column of a relation has moved from a model''s training rows';
