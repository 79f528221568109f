CREATE OR REPLACE FUNCTION @extschema@._store_fit(
    user_penalty double precision, item_penalty double precision,
    item_ids @item_id@[], rater_biases double precision[]
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._await_totals();
    DELETE FROM @extschema@._least_squares;
    INSERT INTO @extschema@._least_squares (user_penalty, item_penalty)
    SELECT user_penalty, item_penalty WHERE user_penalty IS NOT NULL;
    DELETE FROM @extschema@._rater_biases;
    INSERT INTO @extschema@._rater_biases
    SELECT * FROM unnest(item_ids, rater_biases) AS fitted (item_id, rater_bias)
    WHERE octet_length(item_id::text) <= 2000;
    PERFORM @extschema@._rebuild_totals(every_item => true);
END
$$;

COMMENT ON FUNCTION @extschema@._store_fit IS 'Stores a fit or, given nothing, drops it.';
