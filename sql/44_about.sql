CREATE OR REPLACE FUNCTION @extschema@._about()
RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_build_object(
        'version', '@version@', 'user_id_type', '@user_id@', 'item_id_type', '@item_id@',
        'has_source', @extschema@._is_bound(),
        'scale_min', (SELECT scale_min FROM @extschema@._settings),
        'scale_max', (SELECT scale_max FROM @extschema@._settings)
    );
$$;

COMMENT ON FUNCTION @extschema@._about IS 'What a client needs to know first. Every version keeps these keys.';
