CREATE OR REPLACE FUNCTION @extschema@._head(
    state @extschema@._state, wanted bigint, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS @extschema@._listed[]
LANGUAGE sql STABLE
RETURN array(
    SELECT item FROM @extschema@._ranked(
        state, @extschema@._picks(state, NULL, wanted::integer, among, excluding, matching), wanted::integer
    ) AS item
);

COMMENT ON FUNCTION @extschema@._head IS 'The best n items, in order, for someone who has rated nothing.';

CREATE OR REPLACE FUNCTION @extschema@.recommend_all(
    n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
#variable_conflict use_column
DECLARE
    state @extschema@._state := @extschema@._lock_and_read_state();
    wanted integer := n;
    -- Without links all users share one order. This is its head, long enough for every user so far.
    depth bigint := wanted;
    head @extschema@._listed[] := @extschema@._head(state, wanted, among, excluding, matching);
    biases jsonb := @extschema@._bias_map(state, state.n);
    own record;
    who @extschema@._user;
BEGIN
    IF state.is_behind THEN
        RETURN QUERY SELECT * FROM @extschema@._list_afresh('recommend_all(', wanted, among, excluding, matching);
        RETURN;
    END IF;
    FOR own IN EXECUTE
        $q$SELECT user_id::@user_id@, array_agg(item_id) AS rated, array_agg(rating) AS ratings, sum(rating) AS total
         FROM @extschema@._native AS source WHERE user_id IS NOT NULL
         GROUP BY source.user_id ORDER BY source.user_id$q$
    LOOP
        who := @extschema@._user_of(state, own.user_id, own.rated, own.ratings, own.total, biases);
        IF state.liked_from IS NOT NULL THEN
            RETURN QUERY SELECT * FROM @extschema@._list(state, who, wanted, among, excluding, matching);
            CONTINUE;
        END IF;
        IF depth < wanted + who.n AND cardinality(head) = depth THEN
            depth := least(2 * (wanted + who.n), 2147483647);
            head := @extschema@._head(state, depth, among, excluding, matching);
        END IF;
        -- In a select list, unnest stops when the limit is reached.
        RETURN QUERY
        SELECT (@extschema@._row(state, who, rank, r)).*
        FROM (
            SELECT r, row_number() OVER () AS rank FROM (SELECT unnest(head) AS r) AS ordered
            WHERE (r).item_id NOT IN (SELECT unnest(array_remove(who.rated, NULL)))
            LIMIT wanted
        ) AS listed;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@.recommend_all IS 'The list of every user who has a rating, user by user.';
