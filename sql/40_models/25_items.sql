-- The figures of given items.

CREATE TYPE @extschema@._item AS (
    item_id @item_id@, n bigint, bias double precision, score double precision, because @item_id@
);

COMMENT ON TYPE @extschema@._item IS
'An item with its figures and, if a ranker chose it, the score and reason for that.';

CREATE OR REPLACE FUNCTION @extschema@._item_of(
    state @extschema@._state, item_id @item_id@, n bigint, mean double precision, rater_bias double precision
)
RETURNS @extschema@._item
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    item_id, greatest(n, 0), @extschema@._bias(mean, (state).mean, rater_bias, n, (state).item_penalty), NULL, NULL
)::@extschema@._item;

COMMENT ON FUNCTION @extschema@._item_of IS 'An item with its count and bias. Without totals both are 0.';

CREATE OR REPLACE FUNCTION @extschema@._look_up(state @extschema@._state, item_ids @item_id@[])
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    items @extschema@._item[] := ARRAY(
        SELECT @extschema@._item_of(state, id, t.n, t.mean, t.rater_bias)
        FROM unnest(item_ids) AS id
        -- OFFSET keeps this a lookup for each id, however small the table was when the plan was made.
        LEFT JOIN LATERAL (
            SELECT n, mean, rater_bias FROM @extschema@._totals WHERE item_id = id OFFSET 0
        ) AS t ON true
    );
BEGIN
    IF NOT state.has_pending THEN
        RETURN items;
    END IF;
    RETURN ARRAY(
        SELECT CASE
            WHEN c.item_id IS NULL THEN item
            ELSE @extschema@._item_of(state, c.item_id, c.n, c.mean, c.rater_bias)
        END
        FROM (SELECT unnest(items) AS item, generate_series(1, cardinality(items)) AS place) AS stored
        LEFT JOIN @extschema@._changed_items(state) AS c ON c.item_id = (item).item_id
        ORDER BY place
    );
END
$$;

COMMENT ON FUNCTION @extschema@._look_up IS 'One entry for each id given, in the same order.';

CREATE OR REPLACE FUNCTION @extschema@._bias_map(state @extschema@._state, n_lookups bigint)
RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT state.fitted THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT jsonb_object_agg(item_id::text, @extschema@._bias(mean, state.mean, rater_bias, n, state.item_penalty))
        FROM @extschema@._item_stats
        WHERE (
            SELECT count(*) < n_lookups AND sum(pg_column_size(item_id) + 32) < 1e8  -- jsonb holds 256 MB
            FROM (SELECT item_id FROM @extschema@._item_stats LIMIT n_lookups) AS few
        )
    );
END
$$;

COMMENT ON FUNCTION @extschema@._bias_map IS
'After fit, every item''s bias by id, which is faster to look in than the index. NULL if that would not pay.';

CREATE OR REPLACE FUNCTION @extschema@._mean_bias(state @extschema@._state, item_ids @item_id@[], biases jsonb)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    mean_bias double precision;
BEGIN
    IF biases IS NOT NULL THEN
        RETURN (
            SELECT avg(coalesce((biases -> id::text)::double precision, 0)) FROM (SELECT unnest(item_ids)) AS i (id)
        );
    END IF;
    -- One pass over the index is nearly twice as fast, but finds an item once, and only if it has totals.
    IF NOT state.has_pending THEN
        SELECT avg(@extschema@._bias(mean, state.mean, rater_bias, n, state.item_penalty)) INTO mean_bias
        FROM @extschema@._totals WHERE item_id = ANY(item_ids) HAVING count(*) = cardinality(item_ids);
    END IF;
    IF mean_bias IS NULL THEN
        SELECT avg(bias) INTO mean_bias FROM unnest(@extschema@._look_up(state, item_ids));
    END IF;
    RETURN mean_bias;
END
$$;

COMMENT ON FUNCTION @extschema@._mean_bias IS 'The mean bias of some items, counting each as often as it is given.';
