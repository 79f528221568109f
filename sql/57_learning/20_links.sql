-- Links from the order in which people come to like items. docs/lists.md has the formula.

CREATE TYPE @extschema@._neighbours AS (item integer, others integer[], together real[]);

COMMENT ON TYPE @extschema@._neighbours IS 'The items that stand near an item in the sequence, and how much.';

CREATE TYPE @extschema@._counted AS (
    item_ids @item_id@[], people double precision[], trend double precision[], neighbours @extschema@._neighbours[]
);

COMMENT ON TYPE @extschema@._counted IS 'All that links are made of, by the items'' numbers.';

CREATE OR REPLACE FUNCTION @extschema@._appeal(counted @extschema@._counted, model @extschema@._link_model)
RETURNS double precision[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT (people + 5) ^ (-(model).popularity) * ((trend + 0.001) / (people + 1) / usual) ^ (model).momentum
        FROM (
            SELECT *, sum(trend + 0.001) OVER () / sum(people + 1) OVER () AS usual
            FROM unnest((counted).people, (counted).trend) AS item (people, trend)
        ) AS items
    );
$$;

COMMENT ON FUNCTION @extschema@._appeal IS
'What a link to each item is multiplied by: less if it is everyone''s, and more if it is on the rise.';

CREATE OR REPLACE FUNCTION @extschema@._count_neighbours(
    sequence @extschema@._sequence, trend double precision[], model @extschema@._link_model,
    most_places integer, keep integer, only_of @item_id@[]
)
RETURNS @extschema@._counted
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reach constant integer := 10;
    in_one_basket constant double precision := 0.4;
    -- By the number of steps from an item. What came before it counts half.
    closeness double precision[] := array_fill(0, ARRAY[2 * reach + 1], ARRAY[-reach]);
    counted @extschema@._counted := (
        sequence.item_ids, ARRAY(SELECT people FROM unnest(sequence.item_places)), trend, NULL
    );
    appeal double precision[] := @extschema@._appeal(counted, model);
BEGIN
    FOR step IN 1..reach LOOP
        closeness[step] := 1 / sqrt(step);
        closeness[-step] := 0.5 / sqrt(step);
    END LOOP;
    counted.neighbours := ARRAY(
        SELECT (item, others, together)::@extschema@._neighbours
        FROM ROWS FROM (unnest(sequence.item_ids), unnest(sequence.item_places))
            WITH ORDINALITY AS items (id, people, places, item), LATERAL (
            WITH latest AS (
                SELECT place, sequence.weights[place] AS weight, sequence.moments[place] AS moment
                FROM unnest(places) AS place ORDER BY moment DESC, hashint4(place) LIMIT most_places
            ),
            summed AS (
                SELECT sequence.items[near] AS other, sum(weight * sequence.weights[near] * CASE
                    WHEN sequence.moments[near] = moment THEN in_one_basket ELSE closeness[near - place]
                END) AS together
                FROM (
                    SELECT *, generate_series(
                        greatest(place - reach, sequence.firsts[place]), least(place + reach, sequence.lasts[place])
                    ) AS near
                    FROM latest
                ) AS pairs
                GROUP BY other OFFSET 0
            )
            SELECT array_agg(other) AS others,
                array_agg(together * greatest(1, cardinality(places) / most_places::real)) AS together
            FROM (
                SELECT * FROM summed WHERE other <> item
                ORDER BY together * appeal[other] DESC, other LIMIT keep
            ) AS kept
        ) AS best
        WHERE others IS NOT NULL AND (only_of IS NULL OR id IN (SELECT unnest(only_of)))
    );
    RETURN counted;
END
$$;

COMMENT ON FUNCTION @extschema@._count_neighbours IS
'Sums what stands near each item, or some, and keeps the best few. The latest places of an item stand for them all.';

CREATE OR REPLACE FUNCTION @extschema@._weigh(counted @extschema@._counted, model @extschema@._link_model)
RETURNS SETOF @extschema@._links
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ids @item_id@[] := counted.item_ids;
    appeal double precision[] := @extschema@._appeal(counted, model);
BEGIN
    RETURN QUERY
    SELECT ids[item], links.*
    FROM unnest(counted.neighbours), LATERAL (
        SELECT
            array_agg(ids[other]),
            array_agg(least(ceil(1e6 * weight / sqrt(counted.people[item] + 20)), 2e9)::integer)
        FROM (
            SELECT other, near * appeal[other] AS weight
            FROM (SELECT unnest(others) AS other, unnest(together) AS near) AS pairs
            ORDER BY weight DESC, other LIMIT 50
        ) AS best
    ) AS links;
END
$$;

COMMENT ON FUNCTION @extschema@._weigh IS 'The 50 strongest links of each item.';
