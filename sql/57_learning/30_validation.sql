-- Validation chooses every setting by replay, within the rows that personalize is given.

CREATE TYPE @extschema@._contest AS (
    mark @extschema@._mark, reading @extschema@._reading, cases @extschema@._case[], trends @extschema@._trends[],
    trending_ndcg double precision, most_rated_ndcg double precision, model @extschema@._link_model
);

COMMENT ON TYPE @extschema@._contest IS 'A split with its cases, what to beat on it, and the best model so far.';

CREATE OR REPLACE FUNCTION @extschema@._judge_order(cases @extschema@._case[], ordered @item_id@[])
RETURNS double precision
LANGUAGE sql STABLE
AS $$
    SELECT avg(ndcg)
    FROM unnest(cases), @extschema@._list_quality(
        @extschema@._first_new(ordered[:10 + (history).n], (history).rated, 10), relevant, 10
    );
$$;

COMMENT ON FUNCTION @extschema@._judge_order IS 'The nDCG@10 of one order for all.';

CREATE OR REPLACE FUNCTION @extschema@._judge_links(
    contest @extschema@._contest, model @extschema@._link_model, links @extschema@._links[]
)
RETURNS double precision
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
DECLARE
    numbers jsonb := (SELECT jsonb_object_agg(item_id::text, ordinality) FROM unnest(links) WITH ORDINALITY);
    trends @extschema@._links := (SELECT lead FROM @extschema@._trend_lead(coalesce(contest.trends, '{}')) AS lead);
    trending @item_id@[] := ARRAY(SELECT item_id FROM unnest(contest.trends));
BEGIN
    RETURN (
        SELECT avg(ndcg)
        FROM unnest(contest.cases), LATERAL (
            SELECT array_agg(item_id) FILTER (WHERE score > 0) AS pulled, array_agg(item_id) AS reached
            FROM unnest(@extschema@._follow(
                model, history, trends, @extschema@._only_skipping((history).rated), 10, links, numbers
            ))
        ) AS followed, @extschema@._list_quality(
            CASE
                WHEN cardinality(pulled) = 10 THEN pulled
                ELSE (pulled || @extschema@._first_new(trending, (history).rated || reached, 10))[:10]
            END,
            relevant, 10
        )
    );
END
$$;

COMMENT ON FUNCTION @extschema@._judge_links IS 'The nDCG@10 of the lists that _by_links would give with these links.';

CREATE OR REPLACE FUNCTION @extschema@._is_better(ndcg double precision, best double precision)
RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN ndcg > best * 1.01;

COMMENT ON FUNCTION @extschema@._is_better IS 'A smaller gain may well be chance, and is worth no slower list.';

CREATE OR REPLACE FUNCTION @extschema@._tune(
    contest @extschema@._contest, model @extschema@._link_model, settings text[], links @extschema@._links[],
    counted @extschema@._counted DEFAULT NULL
)
RETURNS @extschema@._link_model
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ladders constant jsonb := '{
        "budget": [300, 1000, 3000, 10000], "trend_share": [0, 0.1, 0.3, 1, 3, 10, 30], "fading": [0.3, 0.6, 1],
        "momentum": [0, 0.25, 0.5, 0.75], "popularity": [0.15, 0.3, 0.5]
    }';
    setting text;
    direction integer;
    rung integer;
    tried @extschema@._link_model;
    tried_links @extschema@._links[];
    has_moved boolean;
BEGIN
    model.ndcg := @extschema@._judge_links(contest, model, links);
    FOREACH setting IN ARRAY settings LOOP
        has_moved := false;
        FOREACH direction IN ARRAY '{1, -1}'::integer[] LOOP
            CONTINUE WHEN has_moved;
            LOOP
                SELECT ordinality - 1 + direction INTO STRICT rung
                FROM jsonb_array_elements(ladders -> setting) WITH ORDINALITY WHERE value = to_jsonb(model) -> setting;
                EXIT WHEN rung NOT BETWEEN 0 AND jsonb_array_length(ladders -> setting) - 1;
                tried := jsonb_populate_record(model, jsonb_build_object(setting, ladders -> setting -> rung));
                tried_links := links;
                IF setting IN ('momentum', 'popularity') THEN
                    tried_links := ARRAY(SELECT l FROM @extschema@._weigh(counted, tried) AS l);
                END IF;
                tried.ndcg := @extschema@._judge_links(contest, tried, tried_links);
                EXIT WHEN NOT @extschema@._is_better(tried.ndcg, model.ndcg);
                model := tried;
                links := tried_links;
                has_moved := true;
            END LOOP;
        END LOOP;
    END LOOP;
    RETURN model;
END
$$;

COMMENT ON FUNCTION @extschema@._tune IS
'Moves each of some settings up or down its ladder, for as long as the lists get better.';
