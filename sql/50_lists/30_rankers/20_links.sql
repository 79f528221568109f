-- Validation takes the same steps, with links that it holds in memory.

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

CREATE OR REPLACE FUNCTION @extschema@._latest_part(history @extschema@._user, n_rows integer)
RETURNS @extschema@._user
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    since double precision := (SELECT unnest(history.moments) ORDER BY 1 DESC OFFSET n_rows LIMIT 1);
BEGIN
    SELECT array_agg(item_id), array_agg(value), array_agg(moment) INTO history.rated, history.ratings, history.moments
    FROM @extschema@._rows_of(history)
    WHERE (item_id IN (SELECT item_id FROM @extschema@._rows_of(history) WHERE moment >= since)) IS true;
    RETURN history;
END
$$;

COMMENT ON FUNCTION @extschema@._latest_part IS 'All the rows of those items that are in the latest so many.';

CREATE OR REPLACE FUNCTION @extschema@._links_of(id @item_id@, tried @extschema@._links[], numbers jsonb)
RETURNS TABLE (targets @item_id@[], weights integer[])
LANGUAGE sql STABLE
AS $$
    SELECT targets, weights FROM @extschema@._links WHERE item_id = id AND tried IS NULL
    UNION ALL
    SELECT (own).targets, (own).weights
    FROM (SELECT tried[(numbers -> id::text)::integer] AS own WHERE numbers ? id::text OFFSET 0) AS looked_up
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._links_of IS
'An item''s links: those stored or, in validation, those in an array, with their numbers in it by id.';

CREATE OR REPLACE FUNCTION @extschema@._follow(
    model @extschema@._link_model, history @extschema@._user, trends @extschema@._links,
    filters @extschema@._filters, wanted integer, tried @extschema@._links[] DEFAULT NULL, numbers jsonb DEFAULT NULL
)
RETURNS @extschema@._candidate[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The trends weigh the same for all, so they count for most where a user's links are weak.
    strong_link constant double precision := 0.1;
    part @extschema@._user;
    leads @item_id@[];
    lead_weights double precision[];
    -- One number holds a link's pull and, below that, which lead it came from. So max() finds the strongest link's
    -- source, with no second sort.
    room bigint;
    equal_share integer;
BEGIN
    -- To find the latest items of a long history takes half the time of weighing them all.
    IF cardinality(history.rated) > 8 * model.n_recent THEN
        part := @extschema@._latest_part(history, 3 * model.n_recent);
    END IF;
    LOOP
        SELECT array_agg(item_id), array_agg(weight), count(*) + 1 INTO leads, lead_weights, room
        FROM @extschema@._recent(coalesce(part, history), model);
        EXIT WHEN part IS NULL OR room > model.n_recent;
        part := NULL;
    END LOOP;
    IF model.hated_at IS NULL THEN  -- links from schema 0002
        equal_share := greatest(2, model.budget / greatest(room - 1, 1));
    END IF;
    RETURN ARRAY(
        SELECT (target, @extschema@._link_strength(summed), leads[strongest % room])::@extschema@._candidate
        FROM (
            SELECT target, sum(pull) AS summed, greatest(sum(pull), 0) AS lift,
                max(pull::bigint * room + place) FILTER (WHERE pull > 0 AND place > 0) AS strongest
            FROM (
                SELECT place, unnest(targets[:depth]) AS target, weight * unnest(weights[:depth]) AS pull
                FROM (
                    -- The leads share the budget of links in step with their pull. The trends come as lead 0.
                    SELECT place, targets, weights, weight, sum(top) OVER () AS all_tops,
                        coalesce(
                            equal_share, ceil(model.budget * (top / sum(top) OVER ()))::integer, cardinality(targets)
                        ) AS depth
                    FROM (
                        SELECT place, weight, targets, weights, abs(weight * weights[1]) AS top
                        FROM unnest(leads, lead_weights) WITH ORDINALITY AS lead (id, weight, place),
                            @extschema@._links_of(id, tried, numbers)
                        UNION ALL
                        SELECT 0, model.trend_share * strong_link, trends.targets, trends.weights, NULL
                        WHERE model.trend_share > 0
                    ) AS all_leads
                ) AS budgeted
                WHERE all_tops IS NOT NULL
            ) AS followed
            GROUP BY target
            ORDER BY lift DESC OFFSET 0  -- so that only the first few need go through the filters
        ) AS reached, @extschema@._passing(target, filters)
        WHERE is_allowed
        ORDER BY lift DESC, CASE WHEN summed > 0 THEN target END @bytewise@
        FETCH FIRST (wanted) ROWS WITH TIES
    );
END
$$;

COMMENT ON FUNCTION @extschema@._follow IS
'The n items that the leads and the trends pull most. If fewer have a score above 0, all that were reached.';

CREATE OR REPLACE FUNCTION @extschema@._trend_lead(tried @extschema@._trends[])
RETURNS SETOF @extschema@._links
LANGUAGE sql STABLE
AS $$
    SELECT NULL::@item_id@, array_agg(item_id), array_agg(ceil(1e6 * (score / top))::integer)
    FROM (
        SELECT *, first_value(score) OVER (ROWS UNBOUNDED PRECEDING) AS top
        FROM (
            (SELECT * FROM @extschema@._trends WHERE tried IS NULL ORDER BY score DESC, item_id @bytewise@)
            UNION ALL
            SELECT * FROM unnest(tried) WHERE tried IS NOT NULL
        ) AS best_first
        LIMIT 60
    ) AS head;
$$;

COMMENT ON FUNCTION @extschema@._trend_lead IS
'One row: the first trends as links, of which the strongest weighs 1. They are those stored, unless some are given.';

CREATE OR REPLACE FUNCTION @extschema@._by_links(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS SETOF @extschema@._candidate
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model @extschema@._link_model;
    trends @extschema@._links;
BEGIN
    SELECT * INTO model FROM @extschema@._link_model WHERE id = 1;
    IF model.trend_share > 0 THEN
        SELECT * INTO trends FROM @extschema@._trend_lead(NULL);
    END IF;
    RETURN QUERY SELECT * FROM unnest(@extschema@._follow(model, history, trends, filters, wanted));
END
$$;

COMMENT ON FUNCTION @extschema@._by_links IS
'Ranks by the links from what the user has liked lately, with the trends blended in.';

CREATE OR REPLACE FUNCTION @extschema@._unlinked(tried @extschema@._trends[] DEFAULT NULL)
RETURNS @item_id@[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT id FROM @extschema@._trend_lead(tried) AS lead, unnest(lead.targets[:30]) AS id
        WHERE NOT EXISTS (SELECT FROM @extschema@._links WHERE item_id = id)
    );
$$;

COMMENT ON FUNCTION @extschema@._unlinked IS 'Those of the first 30 trending items that have no links.';
