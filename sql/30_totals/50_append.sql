-- A write to the source appends its change to _pending, in its own transaction. It shares no row with any other
-- writer, so it never waits for one.

CREATE OR REPLACE FUNCTION @extschema@._append_query(counts text)
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    $$
    WITH by_item AS (
        SELECT key, item_id, sum(n)::bigint AS n, sum(total) AS total, min(low) AS low, max(high) AS high
        -- Without the OFFSET, the key would be worked out for each row that was written.
        FROM (%s OFFSET 0) AS counts (key, item_id, n, total, low, high) WHERE key IS NOT NULL
        GROUP BY key, item_id HAVING sum(n) <> 0 OR sum(total) <> 0 OR num_nonnulls(min(low), max(high)) > 0
    ),
    appended AS (
        INSERT INTO @extschema@._pending (key, size, n, total, low, high, changes)
        SELECT key, count(*), sum(n), sum(total), min(low), max(high),
            array_agg((item_id, n, total)::@extschema@._change)
        FROM (SELECT *, row_number() OVER (PARTITION BY key) / 500 AS piece FROM by_item) AS numbered
        GROUP BY key, piece
        RETURNING size
    )
    SELECT coalesce(sum(size), 0) FROM appended
    $$,
    counts
);

COMMENT ON FUNCTION @extschema@._append_query IS
'The statement that appends a query''s changes, in pieces that any fold can afford, and says how many they were.';

CREATE OR REPLACE FUNCTION @extschema@._append_doubt()
RETURNS void
LANGUAGE sql
AS $$ INSERT INTO @extschema@._pending (key, n, total, changes) VALUES ('?', 0, 0, '{}'); $$;

COMMENT ON FUNCTION @extschema@._append_doubt IS 'Lets a write that cannot be counted go on, and ends model.live.';

CREATE OR REPLACE FUNCTION @extschema@._side_query(relation text, sign integer, choice text)
RETURNS text
LANGUAGE sql STABLE
-- OFFSET has each row's table worked out once. With no relation, the text is NULL.
RETURN '(SELECT r.leaf, r.item_id, r.rating, ' || sign || ' FROM ' || relation || format(
    ' AS written, LATERAL (%s) AS r OFFSET 0)',
    coalesce(@extschema@._rating_query(choice), $$SELECT * FROM @extschema@._rating_in(written.*)$$)
);

COMMENT ON FUNCTION @extschema@._side_query IS
'The ratings in a transition table, with a sign. Where _rating_in is out of date, it is given the routes to use.';

CREATE OR REPLACE FUNCTION @extschema@._rows_query(added text, removed text, choice text, n_done bigint)
RETURNS text
LANGUAGE sql STABLE
-- Sixteenths add up exactly as they are, and spare the slow cast to numeric.
RETURN format(
    $$
    SELECT @extschema@._key(leaf), item_id, sum(n),
        coalesce(16 * sum(n * rating) FILTER (WHERE is_round), 0)::bigint * 0.0625
            + coalesce(sum(n * rating::numeric) FILTER (WHERE NOT is_round), 0),
        min(rating) FILTER (WHERE n > 0), max(rating) FILTER (WHERE n > 0)
    FROM (
        SELECT leaf, item_id, rating, sum(n) AS n, abs(rating) < 1e4 AND 16 * rating = trunc(16 * rating) AS is_round
        FROM (SELECT * FROM (%s) AS changes (leaf, item_id, rating, n) WHERE leaf IS NOT NULL OFFSET %s) AS rest
        GROUP BY leaf, item_id, rating HAVING sum(n) <> 0
    ) AS by_rating
    GROUP BY leaf, item_id
    $$,
    concat_ws(
        ' UNION ALL ', @extschema@._side_query(added, 1, choice), @extschema@._side_query(removed, -1, choice)
    ),
    coalesce(n_done, 0)
);

COMMENT ON FUNCTION @extschema@._rows_query IS 'The net change of transition tables, past the rows already done.';

CREATE OR REPLACE FUNCTION @extschema@._count_written(n_written bigint)
RETURNS bigint
LANGUAGE sql
RETURN @extschema@._note('written', coalesce(@extschema@._noted('written'), 0) + n_written);

COMMENT ON FUNCTION @extschema@._count_written IS 'Adds to this transaction''s count of changes, and returns that.';

CREATE OR REPLACE FUNCTION @extschema@._is_turn_to_fold(n_written bigint)
RETURNS boolean
LANGUAGE sql
-- A transaction counts its changes, and folds if they pass a mark that its id puts between 1 and 61. So about one
-- change in 61 leads to a fold, with no counter for the writers to share.
RETURN @extschema@._count_written(n_written) > pg_current_xact_id()::text::bigint % 61;

COMMENT ON FUNCTION @extschema@._is_turn_to_fold IS 'Counts changes, and says whether this transaction is to fold.';

CREATE OR REPLACE FUNCTION @extschema@._append(added @extschema@._leaf_rating[], removed @extschema@._leaf_rating[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    n_written bigint;
BEGIN
    IF added = removed THEN
        RETURN;
    END IF;
    INSERT INTO @extschema@._pending (key, n, item_id, rating)
    SELECT key, 1, item_id, rating FROM unnest(added) WHERE key IS NOT NULL
    UNION ALL
    SELECT key, -1, item_id, rating FROM unnest(removed) WHERE key IS NOT NULL;
    GET DIAGNOSTICS n_written = ROW_COUNT;
    IF n_written > 0 AND @extschema@._is_turn_to_fold(n_written) THEN
        PERFORM @extschema@._fold_later();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._append IS 'Appends a few ratings, one change each.';
