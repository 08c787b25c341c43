-- Exact queries on a context. NULL for an option means its default, so few of these are strict.

CREATE FUNCTION vkf_intent(context vkf_context, objects text[]) RETURNS text[]
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_intent IS 'the attributes that all these objects share';

CREATE FUNCTION vkf_extent(context vkf_context, attributes text[]) RETURNS text[]
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_extent IS 'the objects that have all these attributes';

CREATE FUNCTION vkf_closure(context vkf_context, attributes text[]) RETURNS text[]
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_closure IS 'the attributes of every object that has all these attributes';

CREATE FUNCTION vkf_concepts(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    extents boolean DEFAULT false, stability boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    rule text, attributes text[], intent bit varying, support bigint, extent text[],
    stability_lower double precision, stability_upper double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_concepts IS 'the formal concepts of a context';

CREATE FUNCTION vkf_concept_count(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_concept_count IS 'the number of formal concepts of a context';

CREATE FUNCTION vkf_lattice(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (upper_intent bit varying, lower_intent bit varying)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_lattice IS 'the covering edges of the concept lattice';

CREATE FUNCTION vkf_lattice_dot(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_lattice_dot IS 'the line diagram of the concept lattice, for Graphviz';

CREATE FUNCTION vkf_lattice_svg(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_lattice_svg IS 'the line diagram of the concept lattice, as a picture';

CREATE FUNCTION vkf_factors(
    context vkf_context, coverage double precision DEFAULT 1, max_results bigint DEFAULT NULL,
    class text DEFAULT NULL, extents boolean DEFAULT false
) RETURNS TABLE (
    rule text, attributes text[], intent bit varying, support bigint, extent text[],
    covered double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_factors(vkf_context, double precision, bigint, text, boolean) IS
    'few concepts that together cover the crosses of a context';

CREATE FUNCTION vkf_reduce(context vkf_context) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_reduce(vkf_context) IS 'the smallest context that has the same lattice';

CREATE FUNCTION vkf_introducers(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    extents boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    id integer, above integer[], own_attributes text[], own_objects text[],
    rule text, attributes text[], intent bit varying, support bigint, extent text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers(vkf_context, text, bigint, boolean, bigint) IS
    'the concepts that introduce an object or an attribute, with their covering edges';

CREATE FUNCTION vkf_introducers_dot(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers_dot(vkf_context, text, bigint) IS
    'the line diagram of the introducers, for Graphviz';

CREATE FUNCTION vkf_introducers_svg(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0
) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_introducers_svg(vkf_context, text, bigint) IS
    'the line diagram of the introducers, as a picture';

CREATE FUNCTION vkf_sample_concepts(
    context vkf_context, n bigint, seed bigint DEFAULT 0, class text DEFAULT NULL,
    extents boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    rule text, attributes text[], intent bit varying, support bigint, extent text[], steps bigint
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_sample_concepts IS 'concepts drawn by the coupled Markov chain';

CREATE FUNCTION vkf_proper_premises(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    max_length bigint DEFAULT NULL, extents boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    rule text, attributes text[], intent bit varying, support bigint, extent text[], closure text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_proper_premises IS 'the minimal generators that are not closed';

CREATE FUNCTION vkf_implications(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (premise text[], conclusion text[], support bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_implications IS 'the canonical (Duquenne-Guigues) basis of implications';

CREATE FUNCTION vkf_association_rules(
    context vkf_context, min_support bigint DEFAULT 1, min_confidence double precision DEFAULT 0,
    max_length bigint DEFAULT NULL, basis boolean DEFAULT false, class text DEFAULT NULL,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (
    premise text[], conclusion text[], support bigint, confidence double precision,
    lift double precision
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_association_rules IS 'which attributes tend to come with which others';

CREATE FUNCTION vkf_jsm_hypotheses(
    context vkf_context, minimal boolean DEFAULT true, class text DEFAULT NULL,
    min_support bigint DEFAULT 0, max_length bigint DEFAULT NULL,
    max_counter_examples bigint DEFAULT 0, extents boolean DEFAULT false,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (
    class text, rule text, attributes text[], intent bit varying, support bigint,
    counter_examples bigint, extent text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_jsm_hypotheses IS 'the closed tests of each class, minimal or all';

CREATE FUNCTION vkf_good_tests(
    context vkf_context, kind text DEFAULT 'closed', class text DEFAULT NULL,
    min_support bigint DEFAULT 0, max_length bigint DEFAULT NULL,
    max_counter_examples bigint DEFAULT 0, extents boolean DEFAULT false,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (
    class text, rule text, attributes text[], intent bit varying, support bigint,
    counter_examples bigint, extent text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_good_tests IS 'the tests of each class whose extents are maximal';

CREATE FUNCTION vkf_irredundant_tests(
    context vkf_context, class text DEFAULT NULL, min_support bigint DEFAULT 0,
    max_length bigint DEFAULT NULL, max_counter_examples bigint DEFAULT 0,
    extents boolean DEFAULT false, max_results bigint DEFAULT NULL
) RETURNS TABLE (
    class text, rule text, attributes text[], intent bit varying, support bigint,
    counter_examples bigint, extent text[]
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_irredundant_tests IS 'the tests of each class that contain no other test';

CREATE FUNCTION vkf_version_space(
    context vkf_context, class text DEFAULT NULL, mid boolean DEFAULT false,
    min_support bigint DEFAULT 0, max_length bigint DEFAULT NULL,
    max_counter_examples bigint DEFAULT 0, extents boolean DEFAULT false,
    max_results bigint DEFAULT NULL
) RETURNS TABLE (
    class text, rule text, attributes text[], intent bit varying, support bigint,
    counter_examples bigint, extent text[], boundary text
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_version_space IS 'the tests that cover the whole of a class';

CREATE FUNCTION vkf_test_kind(
    context vkf_context, class text, attributes text[], max_counter_examples bigint DEFAULT 0,
    OUT is_test boolean, OUT is_good boolean, OUT is_irredundant boolean, OUT is_closed boolean,
    OUT region integer
)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_test_kind IS 'what kind of test for a class a set of attributes is';

CREATE FUNCTION vkf_diagnostic_tests(
    context vkf_context, max_length bigint DEFAULT NULL, max_results bigint DEFAULT NULL
) RETURNS TABLE (columns text[])
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_diagnostic_tests IS 'the minimal sets of columns that determine the class';

CREATE FUNCTION vkf_indiscernibility(context vkf_context) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION vkf_indiscernibility IS 'the pairs of objects and the columns that they agree on';
