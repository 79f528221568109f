CREATE OR REPLACE FUNCTION @extschema@._link_strength(millionths double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN millionths / 1e6;

COMMENT ON FUNCTION @extschema@._link_strength IS 'Weights are stored as whole millionths.';

CREATE OR REPLACE FUNCTION @extschema@._linked_from(state @extschema@._state, id @item_id@, wanted integer)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY(
        SELECT (target, n, bias, @extschema@._link_strength(weight), id)::@extschema@._item
        FROM @extschema@._links,
            ROWS FROM (unnest(weights), unnest(@extschema@._look_up(state, targets)))
                AS link (weight, target, n, bias)
        WHERE item_id = id AND n > 0 AND weight > 0
        ORDER BY weight DESC, target @bytewise@ LIMIT wanted
    );
END
$$;

COMMENT ON FUNCTION @extschema@._linked_from IS 'The n strongest links of one item, to items that still have ratings.';

CREATE OR REPLACE FUNCTION @extschema@._drop_links()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    DELETE FROM @extschema@._links;
    DELETE FROM @extschema@._link_model;
$$;

COMMENT ON FUNCTION @extschema@._drop_links IS 'Goes back to one order for all.';
