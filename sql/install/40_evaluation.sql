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

CREATE FUNCTION vkf_confusion(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS TABLE (actual text, predicted text, rows bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION vkf_confusion IS 'the rows of a relation, counted by true and predicted class';

CREATE FUNCTION vkf_drift(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS TABLE (
    column_name text, psi double precision, null_share double precision, unseen_share double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL UNSAFE COST 10000 ROWS 20;
COMMENT ON FUNCTION vkf_drift IS 'how far each column of a relation has moved from a model''s training rows';
