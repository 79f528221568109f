-- Validation takes the same steps, with links that it holds in memory.

CREATE TYPE @extschema@._lead AS (item_id @item_id@, weight double precision, targets @item_id@[], weights integer[]);

COMMENT ON TYPE @extschema@._lead IS 'An item of a history, with how much it counts there and its links.';

CREATE OR REPLACE FUNCTION @extschema@._recent(history @extschema@._user, model @extschema@._link_model)
RETURNS TABLE (item_id @item_id@, weight double precision)
LANGUAGE sql STABLE
AS $$
    -- The items of a basket share its middle place. A dislike fades later, or one newer like would undo several.
    SELECT item_id, interest / greatest(
        (rank() OVER back + count(*) OVER back) / 2::double precision - CASE WHEN interest < 0 THEN 3 ELSE 0 END, 1
    ) ^ (model).fading
    FROM (
        SELECT item_id, interest, last_at FROM @extschema@._interests(history, (model).liked_from, (model).hated_at)
        WHERE interest <> 0
        ORDER BY last_at DESC, abs(interest) DESC, item_id @bytewise@ LIMIT (model).n_recent
    ) AS latest
    WINDOW back AS (ORDER BY last_at DESC);
$$;

COMMENT ON FUNCTION @extschema@._recent IS
'The latest items of a history. Each counts by its interest and its place from the end.';

CREATE OR REPLACE FUNCTION @extschema@._follow(
    model @extschema@._link_model, leads @extschema@._lead[], trends @extschema@._lead,
    filters @extschema@._filters, wanted integer
)
RETURNS @extschema@._candidate[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- One number holds a link's pull and, below that, which lead it came from. So max() finds the strongest link's
    -- source, with no second sort.
    room constant bigint := cardinality(leads) + 1;
BEGIN
    RETURN ARRAY(
        SELECT (target, @extschema@._link_strength(summed), (leads[strongest % room]).item_id)::@extschema@._candidate
        FROM (
            SELECT target, sum(pull) AS summed,
                max(pull::bigint * room + place) FILTER (WHERE pull > 0 AND place > 0) AS strongest
            FROM (
                SELECT place, unnest(targets[:depth]) AS target, weight * unnest(weights[:depth]) AS pull
                FROM (
                    -- The leads share the budget of links in step with their pull. The trends come as lead 0.
                    SELECT place, targets, weights,
                        coalesce(weight, model.trend_share * @extschema@._link_strength(max(top) OVER ())) AS weight,
                        coalesce(ceil(model.budget * (top / sum(top) OVER ()))::integer, cardinality(targets)) AS depth
                    FROM (
                        SELECT place, weight, targets, weights, abs(weight * weights[1]) AS top
                        FROM unnest(leads) WITH ORDINALITY AS lead (item_id, weight, targets, weights, place)
                        UNION ALL
                        SELECT 0, NULL, trends.targets, trends.weights, NULL WHERE model.trend_share > 0 AND room > 1
                    ) AS all_leads
                ) AS budgeted
            ) AS followed
            GROUP BY target
            ORDER BY greatest(sum(pull), 0) DESC OFFSET 0  -- so that only the first few need go through the filters
        ) AS reached, @extschema@._passing(target, filters)
        WHERE is_allowed AND matches
        ORDER BY greatest(summed, 0) DESC, CASE WHEN summed > 0 THEN target END @bytewise@
        FETCH FIRST (wanted) ROWS WITH TIES
    );
END
$$;

COMMENT ON FUNCTION @extschema@._follow IS
'The n items that the leads and the trends pull most. If fewer have a score above 0, all that were reached.';

CREATE OR REPLACE FUNCTION @extschema@._trend_lead(trends @extschema@._trends[])
RETURNS SETOF @extschema@._lead
LANGUAGE sql STABLE
AS $$
    SELECT NULL::@item_id@, NULL::double precision, array_agg(item_id),
        array_agg(ceil(1e6 * (score / (trends[1]).score))::integer)
    FROM unnest(trends[:30]);
$$;

COMMENT ON FUNCTION @extschema@._trend_lead IS
'One row: the first 30 trends as links, of which the strongest weighs 1.';

CREATE OR REPLACE FUNCTION @extschema@._by_links(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS SETOF @extschema@._candidate
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model @extschema@._link_model;
    depth integer := @extschema@._length(NULL);
    reached @extschema@._candidate[];
BEGIN
    SELECT * INTO model FROM @extschema@._link_model WHERE id = 1;
    IF model.hated_at IS NULL THEN  -- links from schema 0002, which give each like an equal share of the budget
        SELECT greatest(2, model.budget / greatest(count(*), 1)), 1e9 INTO depth, model.budget
        FROM @extschema@._recent(history, model);
    END IF;
    SELECT @extschema@._follow(
        model,
        ARRAY(
            SELECT (own.item_id, weight, targets[:depth], weights[:depth])::@extschema@._lead
            FROM @extschema@._recent(history, model) AS own, LATERAL (
                SELECT targets, weights FROM @extschema@._links AS l WHERE l.item_id = own.item_id OFFSET 0
            ) AS links
        ),
        lead, filters, wanted
    ) INTO reached
    FROM (
        SELECT array_agg(t) AS head FROM (
            SELECT t FROM @extschema@._trends AS t WHERE model.trend_share > 0
            ORDER BY score DESC, item_id @bytewise@ LIMIT 30
        ) AS first
    ) AS trends, @extschema@._trend_lead(head) AS lead;
    RETURN QUERY SELECT * FROM unnest(reached) WHERE score > 0;

    -- The trends go on where the links run out, less what a dislike leads to.
    IF ((reached[wanted]).score > 0) IS NOT true AND model.trend_share IS NOT NULL THEN
        filters := @extschema@._skipping(filters, ARRAY(SELECT item_id FROM unnest(reached)));
        RETURN QUERY SELECT * FROM @extschema@._by_trends(state, history, filters, wanted);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._by_links IS
'Ranks by the links from what the user has liked lately, with the trends blended in.';
