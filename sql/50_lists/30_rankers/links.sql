CREATE OR REPLACE FUNCTION @extschema@._by_links(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS TABLE (item_id @item_id@, score double precision, because @item_id@)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- To bound the work, only the best likes count, and the more they are the fewer links of each are followed.
    most_likes constant integer := 1000;
    most_links constant integer := 600;
    -- One number holds a link's weight and, below that, which like it came from. So max() finds the strongest link's
    -- source, with no second sort.
    room constant bigint := most_likes + 1;
    liked @item_id@[] := ARRAY(
        SELECT id FROM (SELECT unnest(history.rated) AS id, unnest(history.ratings) AS rating) AS own
        WHERE rating >= state.liked_from
    );
    depth integer;
BEGIN
    IF cardinality(liked) > most_likes THEN
        liked := ARRAY(
            SELECT id FROM (SELECT unnest(history.rated) AS id, unnest(history.ratings) AS rating) AS own
            ORDER BY rating DESC, id @bytewise@ DESC LIMIT most_likes
        );
    END IF;
    depth := greatest(2, most_links / greatest(cardinality(liked), 1));
    RETURN QUERY
    SELECT target, @extschema@._link_strength(summed), liked[strongest % room]
    FROM (
        SELECT target, sum(weight) AS summed, max(weight * room + place) AS strongest
        FROM (
            SELECT place, unnest(targets[:depth]) AS target, unnest(weights[:depth]) AS weight
            FROM (SELECT unnest(liked) AS id, generate_series(1, cardinality(liked)) AS place) AS own,
                LATERAL (SELECT targets, weights FROM @extschema@._links AS l WHERE l.item_id = id OFFSET 0) AS links
        ) AS followed
        GROUP BY target
        ORDER BY summed DESC OFFSET 0  -- so that only the first few need go through the filters
    ) AS reached, @extschema@._passing(target, filters)
    WHERE is_open AND matches
    ORDER BY summed DESC
    FETCH FIRST (wanted) ROWS WITH TIES;
END
$$;

COMMENT ON FUNCTION @extschema@._by_links IS 'Ranks by the sum of the links from what the user likes.';
