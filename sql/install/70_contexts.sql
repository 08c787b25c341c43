CREATE TYPE vkf_context;

CREATE FUNCTION vkf_context_in(value cstring) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_in IS 'reads a context from text';

CREATE FUNCTION vkf_context_out(context vkf_context) RETURNS cstring
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_out IS 'writes a context as text';

CREATE FUNCTION vkf_context_recv(message internal) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_recv IS 'reads a context from bytes';

CREATE FUNCTION vkf_context_send(context vkf_context) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_send IS 'writes a context as bytes';

-- The encoding is compact already, and compressing it would take longer than building it.
CREATE TYPE vkf_context (
    INPUT = vkf_context_in, OUTPUT = vkf_context_out,
    RECEIVE = vkf_context_recv, SEND = vkf_context_send,
    STORAGE = external
);
COMMENT ON TYPE vkf_context IS 'a formal context: objects, their unscaled columns and their classes';

CREATE FUNCTION vkf_context_info(
    context vkf_context,
    OUT objects bigint, OUT attributes integer, OUT crosses bigint, OUT density double precision,
    OUT classes text[], OUT columns text[], OUT target text, OUT key text,
    OUT format integer, OUT bytes bigint
) RETURNS record
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_info IS 'the size, columns and classes of a context';

CREATE FUNCTION vkf_context_attributes(context vkf_context)
RETURNS TABLE ("bit" integer, attribute text, column_name text, scale text, rule text, support bigint)
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_attributes IS 'the attributes of a context, from bit 0';

CREATE FUNCTION vkf_context_objects(context vkf_context)
RETURNS TABLE (id bigint, object text, class text, attributes text[], intent bit varying)
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_context_objects IS 'the objects of a context, with their attributes';

CREATE FUNCTION vkf_from_cxt(content text) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_from_cxt IS 'reads a context in Burmeister''s format';

CREATE FUNCTION vkf_to_cxt(context vkf_context) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_to_cxt IS 'writes a context in Burmeister''s format';

CREATE FUNCTION vkf_from_csv(content text) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_from_csv IS 'reads a cross table that a spreadsheet saved';

CREATE FUNCTION vkf_from_fimi(content text) RETURNS vkf_context
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_from_fimi IS 'reads a context in the FIMI format';

CREATE FUNCTION vkf_to_fimi(context vkf_context) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION vkf_to_fimi IS 'writes a context in the FIMI format';
