-- Stage 2. Which items a list may hold.

CREATE TYPE @extschema@._filters AS (skipped @item_id@[], among @item_id@[], patterns jsonb[]);

COMMENT ON TYPE @extschema@._filters IS
'Items to leave out, items to choose from, and attributes to match. NULL is no filter.';

CREATE OR REPLACE FUNCTION @extschema@._patterns(matching jsonb)
RETURNS jsonb[]
LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    patterns jsonb[] := ARRAY[matching];
    attribute record;
BEGIN
    IF jsonb_typeof(matching) <> 'object' THEN
        RAISE EXCEPTION 'matching must be a JSON object, not a JSON %', jsonb_typeof(matching)
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"genres": "Comedy"}.';
    END IF;
    FOR attribute IN SELECT * FROM jsonb_each(matching) WHERE jsonb_typeof(value) <> 'array' LOOP
        IF cardinality(patterns) = 1024 THEN
            RAISE EXCEPTION 'matching may name at most 10 single values' USING ERRCODE = 'invalid_parameter_value';
        END IF;
        patterns := patterns || ARRAY(
            SELECT p || jsonb_build_object(attribute.key, jsonb_build_array(attribute.value)) FROM unnest(patterns) AS p
        );
    END LOOP;
    RETURN CASE WHEN matching <> '{}' THEN patterns END;
END
$$;

COMMENT ON FUNCTION @extschema@._patterns IS 'Spells matching out, with each single value both bare and in an array.';

CREATE OR REPLACE FUNCTION @extschema@._skipping(filters @extschema@._filters, ids @item_id@[])
RETURNS @extschema@._filters
LANGUAGE sql IMMUTABLE
RETURN ((filters).skipped || ids, (filters).among, (filters).patterns)::@extschema@._filters;

COMMENT ON FUNCTION @extschema@._skipping IS 'The same filters, with more items left out.';

CREATE OR REPLACE FUNCTION @extschema@._passing(id @item_id@, filters @extschema@._filters)
RETURNS TABLE (is_allowed boolean, matches boolean)
LANGUAGE sql STABLE
AS $$
    SELECT
        id NOT IN (SELECT unnest((filters).skipped))
            AND ((filters).among IS NULL OR id IN (SELECT unnest((filters).among))),
        (filters).patterns IS NULL
            OR (SELECT attributes FROM @extschema@.items WHERE item_id = _passing.id) @> ANY((filters).patterns);
$$;

COMMENT ON FUNCTION @extschema@._passing IS
'An item may be listed if both are true: its id is let through, and its attributes match. Join to it.';

CREATE OR REPLACE FUNCTION @extschema@._matching_ids(patterns jsonb[], at_most bigint)
RETURNS @item_id@[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET enable_bitmapscan = on
AS $$
BEGIN
    RETURN ARRAY(SELECT item_id FROM @extschema@.items WHERE attributes @> ANY(patterns) LIMIT at_most);
END
$$;

COMMENT ON FUNCTION @extschema@._matching_ids IS 'Finds matching items through the catalogue''s index.';

CREATE OR REPLACE FUNCTION @extschema@._refuse_length(wanted integer)
RETURNS integer
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE EXCEPTION 'n must not be negative, and is %', wanted
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass NULL (in Python, None) to list every item.';
END
$$;

COMMENT ON FUNCTION @extschema@._refuse_length IS 'Raises for a negative n.';

CREATE OR REPLACE FUNCTION @extschema@._length(n integer)
RETURNS integer
LANGUAGE sql STABLE
RETURN CASE WHEN n < 0 THEN @extschema@._refuse_length(n) ELSE coalesce(n, 2147483647) END;

COMMENT ON FUNCTION @extschema@._length IS 'How many items a list may hold, given the caller''s n.';

CREATE OR REPLACE FUNCTION @extschema@._filters_for(
    history @extschema@._user, n integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS TABLE (filters @extschema@._filters, wanted integer)
LANGUAGE sql STABLE
AS $$
    SELECT
        (
            array_remove((history).rated || excluding, NULL), among, @extschema@._patterns(matching)
        )::@extschema@._filters,
        @extschema@._length(n)
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._filters_for IS 'One row: what a call asks for. The history is always left out.';
