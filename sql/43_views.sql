CREATE OR REPLACE VIEW @extschema@.global_mean AS
SELECT
    state.mean AS global_mean,
    state.n AS n_ratings
FROM @extschema@._read_state() AS state;

COMMENT ON VIEW @extschema@.global_mean IS 'One row: the mean of all ratings, and their number.';

CREATE OR REPLACE FUNCTION @extschema@._fitted_bias(user_id @user_id@)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    RETURN (@extschema@._read_user(@extschema@._read_state(), user_id)).bias;
END
$$;

COMMENT ON FUNCTION @extschema@._fitted_bias IS 'A user''s bias after fit, when it depends on which items were rated.';

CREATE OR REPLACE VIEW @extschema@.user_bias AS
SELECT
    own.user_id,
    own.n AS n_ratings,
    own.mean AS user_mean,
    CASE
        WHEN state.fitted THEN @extschema@._fitted_bias(own.user_id)
        ELSE @extschema@._bias(own.mean, state.mean, 0, own.n, 0)
    END AS user_bias
FROM (
    SELECT user_id, count(*) AS n, avg(rating) AS mean FROM @extschema@._source
    GROUP BY user_id
) AS own
CROSS JOIN @extschema@._read_state() AS state;

COMMENT ON VIEW @extschema@.user_bias IS 'How much more than others each user gives.';

CREATE OR REPLACE VIEW @extschema@.item_bias AS
SELECT
    item.item_id,
    catalogue.title,
    item.n AS n_ratings,
    item.mean AS item_mean,
    @extschema@._bias(item.mean, state.mean, item.rater_bias, item.n, state.item_penalty) AS item_bias
FROM @extschema@._item_stats AS item
CROSS JOIN @extschema@._read_state() AS state
LEFT JOIN @extschema@.items AS catalogue ON item.item_id = catalogue.item_id
WHERE item.n > 0;

COMMENT ON VIEW @extschema@.item_bias IS 'How much more than others each rated item gets.';

CREATE OR REPLACE VIEW @extschema@.estimates AS
SELECT
    u.user_id,
    i.item_id,
    i.title,
    state.mean AS global_mean,
    u.user_bias,
    i.item_bias,
    plain.estimate AS unclipped,
    @extschema@._clip(plain.estimate, state.clip_low, state.clip_high) AS predicted_rating
-- DISTINCT changes nothing but makes each user's bias be worked out once, rather than once for each item.
FROM (SELECT DISTINCT ON (user_id) user_id, user_bias FROM @extschema@.user_bias) AS u
CROSS JOIN @extschema@.item_bias AS i
CROSS JOIN @extschema@._read_state() AS state
CROSS JOIN LATERAL (SELECT @extschema@._estimate(state.mean, u.user_bias, i.item_bias) AS estimate) AS plain
-- Citus cannot plan this as NOT EXISTS.
LEFT JOIN @extschema@._source AS rated ON u.user_id = rated.user_id AND i.item_id = rated.item_id
WHERE rated.item_id IS NULL;

COMMENT ON VIEW @extschema@.estimates IS 'Every missing rating, estimated. It has up to users x items rows: filter it.';

CREATE OR REPLACE FUNCTION @extschema@._attachment(trouble text, OUT source regclass, OUT doubt text)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    source := @extschema@._source_table();
    doubt := CASE trouble
        WHEN 'uncounted' THEN 'it has not been counted yet'
        WHEN 'swapped' THEN @extschema@._swapped_name()
        WHEN 'hidden' THEN 'row-level security hides its rows from the recommender'
        ELSE @extschema@._doubt()
    END;
END
$$;

COMMENT ON FUNCTION @extschema@._attachment IS 'The source, and why its totals are not live, if they are not.';

CREATE OR REPLACE VIEW @extschema@.model AS
SELECT
    CASE WHEN state.fitted THEN 'least_squares' ELSE 'means' END AS method,
    settings.user_penalty,
    settings.item_penalty,
    coalesce(settings.scale_min, state.low) AS scale_min,
    coalesce(settings.scale_max, state.high) AS scale_max,
    num_nonnulls(state.clip_low, state.clip_high) > 0 OR settings.clip IS TRUE AS clip,
    state.damping AS rank_damping,
    attachment.source,
    attachment.doubt IS NULL AS live,
    settings.refreshed_at,
    settings.fitted_at,
    settings.personalized_at,
    '@version@'::text AS version,
    attachment.doubt AS not_live_because
FROM @extschema@._state AS state
CROSS JOIN @extschema@._attachment(state.trouble) AS attachment
LEFT JOIN @extschema@._settings AS settings ON settings.id = 1;

COMMENT ON VIEW @extschema@.model IS 'One row: the method, settings and source in force.';
