CREATE OR REPLACE FUNCTION @extschema@.configure(
    scale_min double precision DEFAULT NULL, scale_max double precision DEFAULT NULL,
    clip boolean DEFAULT NULL, rank_damping double precision DEFAULT NULL, reset text[] DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    names constant text[] := '{scale_min, scale_max, clip, rank_damping}';
    old @extschema@._settings;
    new @extschema@._settings;
BEGIN
    IF NOT reset <@ names THEN
        RAISE EXCEPTION 'cannot reset %', reset
            USING ERRCODE = 'invalid_parameter_value', HINT = format('The settings are %s.', names);
    ELSIF NOT 1e100 >= ALL(array_remove(ARRAY[abs(scale_min), abs(scale_max), abs(rank_damping)], NULL)) THEN
        RAISE EXCEPTION 'scale_min, scale_max and rank_damping must be finite numbers'
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF rank_damping < 0 THEN
        RAISE EXCEPTION 'rank_damping must not be negative, and is %', rank_damping
            USING ERRCODE = 'invalid_parameter_value';
    END IF;

    PERFORM @extschema@._require_bound(), @extschema@._check_caller(), @extschema@._await_totals();
    PERFORM @extschema@._seed();
    SELECT * INTO old FROM @extschema@._settings WHERE id = 1 FOR NO KEY UPDATE;
    UPDATE @extschema@._settings SET
        scale_min = coalesce(scale_min, CASE WHEN ('scale_min' = ANY(reset)) IS NOT true THEN old.scale_min END),
        scale_max = coalesce(scale_max, CASE WHEN ('scale_max' = ANY(reset)) IS NOT true THEN old.scale_max END),
        clip = coalesce(clip, CASE WHEN ('clip' = ANY(reset)) IS NOT true THEN old.clip END),
        rank_damping
            = coalesce(rank_damping, CASE WHEN ('rank_damping' = ANY(reset)) IS NOT true THEN old.rank_damping END)
    WHERE id = 1
    RETURNING * INTO new;

    IF new.scale_min > new.scale_max THEN
        RAISE EXCEPTION 'scale_min (%) must not be above scale_max (%)', new.scale_min, new.scale_max
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF new.rank_damping IS DISTINCT FROM old.rank_damping THEN
        PERFORM @extschema@._rebuild_totals(every_item => true);  -- the order rests on it
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.configure IS 'Sets the settings given, and makes those named in reset automatic again.';
