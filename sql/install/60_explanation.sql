CREATE FUNCTION vkf_explain(
    model regclass, "row" "any", version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS TABLE (
    version integer, id integer, class text, weight double precision, rule text, columns text[],
    support bigint, counter_examples bigint
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 30 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_explain IS 'the hypotheses that fire on a row, and the priors, strongest first';

CREATE FUNCTION vkf_reasons(
    model regclass, "row" "any", class text DEFAULT NULL, top integer DEFAULT 5,
    version integer DEFAULT NULL, missing text DEFAULT NULL
) RETURNS TABLE (class text, column_name text, value text, contribution double precision, reason text)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 5 SUPPORT vkf_row_support;
COMMENT ON FUNCTION vkf_reasons IS 'what sets a row''s prediction apart from that of the average row';

CREATE FUNCTION vkf_effects(model regclass, column_name text DEFAULT NULL, version integer DEFAULT NULL)
RETURNS TABLE (column_name text, class text, rule text, share double precision, effect double precision)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION vkf_effects IS 'what each range or label of a column adds to a model''s score';

CREATE FUNCTION vkf_scorecard(
    model regclass, points double precision DEFAULT 600, odds double precision DEFAULT 50,
    doubling double precision DEFAULT 20, positive text DEFAULT NULL, version integer DEFAULT NULL
) RETURNS TABLE (column_name text, rule text, points integer)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION vkf_scorecard IS 'an additive model of two classes in whole points';

CREATE FUNCTION vkf_importance(model regclass, version integer DEFAULT NULL)
RETURNS TABLE (column_name text, importance double precision)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 20;
COMMENT ON FUNCTION vkf_importance IS 'each column''s share of a model''s influence';

CREATE FUNCTION vkf_to_sql(
    model regclass, version integer DEFAULT NULL, class text DEFAULT NULL, subquery boolean DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION vkf_to_sql IS 'a plain SQL expression that predicts as a model does';

CREATE FUNCTION vkf_report(model regclass, version integer DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION vkf_report IS 'a self-contained HTML page about a model';

CREATE FUNCTION vkf_features(model regclass, version integer DEFAULT NULL)
RETURNS TABLE (column_name text, description text, expression text)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 20;
COMMENT ON FUNCTION vkf_features(regclass, integer) IS
    'the columns that a model derives from related tables';

CREATE FUNCTION vkf_features_query(model regclass, source regclass, version integer DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION vkf_features_query(regclass, regclass, integer) IS
    'a plain query that gives the rows of a relation with the derived columns of a model';
