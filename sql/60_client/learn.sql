-- personalize, in the steps between which Python can try EASE. All but the last only read.
-- Links come as JSON text: the type json is spelled differently by each PostgreSQL, and the manifest goes by spelling.
-- A custom plan would copy the arrays into itself, where each subscript of a text array is a search.

CREATE OR REPLACE FUNCTION @extschema@._validate(seed bigint, keeps_half_life boolean DEFAULT FALSE)
RETURNS @extschema@._contest
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    reading @extschema@._reading := @extschema@._read_outline(seed);
    is_replay boolean := reading.cut < 'Infinity';
    model @extschema@._link_model := jsonb_populate_record(NULL::@extschema@._link_model, jsonb_build_object(
        'id', 1, 'method', 'sequence', 'liked_from', reading.liked_from, 'hated_at', reading.hated_at,
        'popularity', 0.3, 'momentum', CASE WHEN is_replay THEN 0.25 ELSE 0 END,
        'n_recent', CASE WHEN is_replay THEN 50 ELSE 1000 END, 'fading', 1, 'budget', 300, 'trend_share', 0.3
    ));
    contest @extschema@._contest := (@extschema@._take_mark(), reading, NULL, NULL, NULL, NULL, model);
    half_lives double precision[] := CASE WHEN is_replay THEN '{1, 3, 10, 30, 100, 300, 10000}' ELSE '{NULL}' END;
    sequence @extschema@._sequence;
    newest double precision;
    trend double precision[];
    counted @extschema@._counted;
BEGIN
    -- A burst is just what validation cannot foresee, and must not change what "lately" means.
    IF keeps_half_life AND EXISTS (SELECT FROM @extschema@._link_model WHERE half_life IS NOT NULL) THEN
        half_lives := ARRAY[reading.half_life];
    END IF;
    contest.cases := ARRAY(
        SELECT @extschema@._case_of(history, moment, relevant)
        FROM (
            SELECT history, basket.*
            FROM @extschema@._read_histories(reading) AS history, @extschema@._baskets(history, reading) AS basket
            ORDER BY lot LIMIT CASE WHEN reading.n_rows < 500000 THEN 2000 ELSE 1000 END
        ) AS sample
    );
    IF cardinality(contest.cases) < 10 THEN
        RETURN contest;
    END IF;

    sequence := @extschema@._read_sequence(reading);
    newest := CASE WHEN is_replay THEN reading.cut ELSE reading.newest END;
    SELECT
        half_life, tried.trend, top.trends,
        @extschema@._judge_order(contest.cases, ARRAY(SELECT item_id FROM unnest(top.trends))) AS ndcg
    INTO model.half_life, trend, contest.trends, contest.trending_ndcg
    FROM unnest(half_lives) AS half_life,
        @extschema@._trend_in(sequence, newest, coalesce(half_life, reading.half_life)) AS tried, LATERAL (
            SELECT array_agg((id, score)::@extschema@._trends) AS trends
            FROM (
                SELECT * FROM unnest(sequence.item_ids, tried.trend) AS item (id, score) WHERE score > 0
                ORDER BY score DESC, id @bytewise@ LIMIT 3000
            ) AS head
        ) AS top
    ORDER BY ndcg DESC, abs(ln(half_life / reading.half_life)) LIMIT 1;
    contest.most_rated_ndcg := @extschema@._judge_order(contest.cases, ARRAY(
        SELECT id FROM ROWS FROM (unnest(sequence.item_ids), unnest(sequence.item_places)) AS item (id, people, places)
        ORDER BY cardinality(places) DESC, id @bytewise@ LIMIT 3000
    ));

    counted := @extschema@._count_neighbours(
        sequence, trend, model, most_places => 300, keep => 150,
        only_of => ARRAY(SELECT DISTINCT item_id FROM unnest(contest.cases), @extschema@._recent(history, model))
    );
    sequence := NULL;
    contest.model := @extschema@._tune(
        contest, model,
        CASE
            WHEN is_replay THEN '{trend_share, momentum, popularity, fading}'
            ELSE '{trend_share, popularity, budget}'
        END::text[],
        ARRAY(SELECT l FROM @extschema@._weigh(counted, model) AS l), counted
    );
    RETURN contest;
END
$$;

COMMENT ON FUNCTION @extschema@._validate IS
'Splits the source, and chooses the settings for links that follow the sequence.';

CREATE OR REPLACE FUNCTION @extschema@._examples_by_user(contest @extschema@._contest, is_whole boolean)
RETURNS TABLE (item_ids text[], weights real[])
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    reading @extschema@._reading := contest.reading;
BEGIN
    IF (contest.model).ndcg IS NULL THEN
        RETURN;
    ELSIF is_whole THEN
        reading.cut := NULL;
    END IF;
    RETURN QUERY
    SELECT own.* FROM @extschema@._read_histories(reading) AS history, LATERAL (
        SELECT array_agg(item_id::text) AS ids, array_agg(interest) FROM @extschema@._examples(history, reading)
    ) AS own
    WHERE own.ids IS NOT NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._examples_by_user IS
'What to learn from, before the cut or in all. Nothing, if the cases are too few to judge a rival by.';

CREATE OR REPLACE FUNCTION @extschema@._try_ease(
    contest @extschema@._contest, links text, penalty double precision, is_last boolean
)
RETURNS TABLE (ndcg double precision, if_won text)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    model @extschema@._link_model := jsonb_populate_record(contest.model, jsonb_build_object(
        'method', 'ease', 'penalty', penalty, 'popularity', NULL, 'momentum', NULL, 'trend_share', 0, 'budget', 3000
    ));
BEGIN
    model := @extschema@._tune(
        contest, model, CASE WHEN is_last THEN '{budget, trend_share}' ELSE '{}' END::text[],
        ARRAY(SELECT l FROM json_populate_recordset(NULL::@extschema@._links, links::json) AS l)
    );
    ndcg := model.ndcg;
    IF is_last AND @extschema@._is_better(model.ndcg, (contest.model).ndcg) THEN
        contest.model := model;
        if_won := contest::text;
    END IF;
    RETURN NEXT;
END
$$;

COMMENT ON FUNCTION @extschema@._try_ease IS
'Judges links that were learned before the cut. The last are tuned too and, if they win, return the contest.';

CREATE TYPE @extschema@._personalized AS (
    n_items bigint, n_links bigint, penalty double precision, liked_from double precision,
    ndcg double precision, most_rated_ndcg double precision, beats_most_rated boolean, seconds double precision,
    trending_ndcg double precision, method text, validation text, half_life_days double precision
);

COMMENT ON TYPE @extschema@._personalized IS 'The row of personalize.';

CREATE OR REPLACE FUNCTION @extschema@._adopt(contest @extschema@._contest, ease_links text)
RETURNS @extschema@._personalized
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    model @extschema@._link_model := contest.model;
    reading @extschema@._reading := contest.reading;
    sequence @extschema@._sequence;
    counted @extschema@._counted;
    trends @extschema@._new_trends;
BEGIN
    IF model.ndcg < contest.trending_ndcg THEN
        SELECT 0, 0, contest.trending_ndcg INTO model.budget, model.trend_share, model.ndcg;
    END IF;
    reading.cut := NULL;
    reading.half_life := coalesce(model.half_life, reading.half_life);
    IF ease_links IS NULL THEN
        sequence := @extschema@._read_sequence(reading);
        counted := @extschema@._count_neighbours(
            sequence, (SELECT trend FROM @extschema@._trend_in(sequence, reading.newest, reading.half_life)), model,
            most_places => 1000, keep => 50, only_of => NULL
        );
        sequence := NULL;
    END IF;

    reading.share := 1;
    trends := @extschema@._read_trends(reading);
    PERFORM @extschema@._resume('personalize', (contest.mark).binding);

    -- The first write comes only now, with all that takes long done.
    PERFORM @extschema@._refresh_unless_live();
    PERFORM @extschema@._drop_links(), @extschema@._store_trends(trends);
    INSERT INTO @extschema@._links
    SELECT * FROM @extschema@._weigh(counted, model)
    UNION ALL
    SELECT * FROM json_populate_recordset(NULL::@extschema@._links, ease_links::json);
    model.learned_at := now();
    model.trending_ndcg := contest.trending_ndcg;
    model.unlinked := @extschema@._unlinked();
    INSERT INTO @extschema@._link_model SELECT model.*;
    PERFORM @extschema@._record_run('links', contest.mark);
    RETURN (
        SELECT (
            count(*), coalesce(sum(cardinality(targets)), 0), model.penalty, @extschema@._if_rated(model.liked_from),
            model.ndcg, contest.most_rated_ndcg,
            @extschema@._is_better(model.ndcg, contest.most_rated_ndcg) IS true, NULL,
            contest.trending_ndcg, model.method,
            CASE WHEN (contest.reading).cut < 'Infinity' THEN 'replay' ELSE 'holdout' END,
            CASE WHEN reading.newest IS NOT NULL THEN reading.half_life END
        )::@extschema@._personalized
        FROM @extschema@._links
    );
END
$$;

COMMENT ON FUNCTION @extschema@._adopt IS
'Learns from all the rows with the settings that won, unless it is given the links, and swaps the result in.';
