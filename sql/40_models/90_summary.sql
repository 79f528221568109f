CREATE OR REPLACE FUNCTION @extschema@._summary()
RETURNS TABLE (
    method text, user_penalty double precision, item_penalty double precision,
    scale_min double precision, scale_max double precision, clip boolean, rank_damping double precision,
    source regclass, refreshed_at timestamptz, fitted_at timestamptz, personalized_at timestamptz, doubt text,
    catalogue regclass
)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 1
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    PERFORM @extschema@._require_bound();
    -- It leaves the mean alone, which raises an error where this is to name the trouble.
    RETURN QUERY
    SELECT
        coalesce(least_squares.method, 'means'),
        CASE WHEN NOT state.has_tastes THEN least_squares.user_penalty END,
        CASE WHEN NOT state.has_tastes THEN least_squares.item_penalty END,
        @extschema@._if_rated(coalesce(settings.scale_min, state.low)),
        @extschema@._if_rated(coalesce(settings.scale_max, state.high)),
        num_nonnulls(state.clip_low, state.clip_high) > 0 OR settings.clip IS TRUE, state.damping,
        @extschema@._source_table(), settings.refreshed_at, least_squares.learned_at, link_model.learned_at,
        CASE state.trouble
            WHEN 'uncounted' THEN 'it has not been counted yet'
            WHEN 'swapped' THEN @extschema@._swapped_name()
            WHEN 'hidden' THEN 'row-level security hides its rows from the recommender'
            ELSE coalesce(@extschema@._doubt(), @extschema@._blind_spot())
        END,
        CASE WHEN @extschema@._has_catalogue() THEN @extschema@._attached_catalogue() ELSE @extschema@._own('items') END
    FROM @extschema@._state AS state
    LEFT JOIN @extschema@._settings AS settings ON true
    LEFT JOIN @extschema@._least_squares AS least_squares ON true
    LEFT JOIN @extschema@._link_model AS link_model ON true;
END
$$;

COMMENT ON FUNCTION @extschema@._summary IS 'What the view model shows, for a reader who may not see our tables.';
