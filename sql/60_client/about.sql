CREATE OR REPLACE FUNCTION @extschema@._about()
RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_build_object(
        'version', '@version@', 'definitions', '@definitions@',
        'user_id_type', '@user_id@', 'item_id_type', '@item_id@', 'has_source', @extschema@._is_bound(),
        'scale_min', scale_min, 'scale_max', scale_max, 'clip', clip, 'rank_damping', rank_damping
    )
    FROM (SELECT) AS always LEFT JOIN @extschema@._settings ON true;
$$;

COMMENT ON FUNCTION @extschema@._about IS 'What a client needs to know first. A key, once here, stays.';

CREATE OR REPLACE FUNCTION @extschema@._awaits_count()
RETURNS boolean
LANGUAGE sql STABLE
AS $$ SELECT EXISTS (SELECT FROM @extschema@._tally WHERE doubt = @extschema@._doubt_after_upgrade()); $$;

COMMENT ON FUNCTION @extschema@._awaits_count IS
'Whether an upgrade left the source to be counted when writers need not wait.';
