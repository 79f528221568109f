-- What a learner reads. It is all held in arrays, so that learning writes nothing and keeps no lock.

CREATE OR REPLACE FUNCTION @extschema@._read_outline(seed bigint)
RETURNS @extschema@._reading
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    most_rows constant double precision := 12e6;  -- which bounds the memory
    reading @extschema@._reading;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE EXCEPTION 'personalize cannot store its links in a read-only transaction'
            USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    PERFORM @extschema@._begin_reading('personalize');
    reading := @extschema@._outline();
    IF reading.n_rows = 0 THEN
        RAISE EXCEPTION 'there are no ratings or events to learn from'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    reading.seed := seed;
    reading.share := most_rows / reading.n_rows;
    reading.cut := coalesce(@extschema@._last_share(reading, 0.1), 'Infinity');
    RAISE SQLSTATE 'BP001';  -- to let go of the source
EXCEPTION WHEN SQLSTATE 'BP001' THEN
    RETURN reading;
END
$$;

COMMENT ON FUNCTION @extschema@._read_outline IS
'How to split the source: at its last tenth or, with no times, at random.';

CREATE OR REPLACE FUNCTION @extschema@._read_histories(reading @extschema@._reading)
RETURNS SETOF @extschema@._user
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._begin_reading('personalize');
    RETURN QUERY SELECT * FROM @extschema@._histories(reading);
    RAISE SQLSTATE 'BP001';
EXCEPTION WHEN SQLSTATE 'BP001' THEN
    RETURN;
END
$$;

COMMENT ON FUNCTION @extschema@._read_histories IS
'_histories, rolled back, so that no lock on the source keeps a migration waiting for the learner.';

CREATE OR REPLACE FUNCTION @extschema@._examples(history @extschema@._user, reading @extschema@._reading)
RETURNS TABLE (item_id @item_id@, weight real, interest real, last_at double precision)
LANGUAGE sql STABLE
AS $$
    SELECT item_id, CASE WHEN is_liked THEN 1::real ELSE 0.3::real END, greatest(interest, 0.3)::real, last_at
    FROM @extschema@._interests(history, (reading).liked_from, (reading).hated_at, before => (reading).cut)
    WHERE interest > -1 AND octet_length(item_id::text) <= 2000;
$$;

COMMENT ON FUNCTION @extschema@._examples IS
'What every learner takes from a history. A rating below the mean still shows interest, if less, but not the lowest.';

CREATE TYPE @extschema@._places AS (people double precision, places integer[]);

COMMENT ON TYPE @extschema@._places IS
'An item: how many people are interested in it, and where it stands in the sequence.';

CREATE TYPE @extschema@._sequence AS (
    firsts integer[], lasts integer[], items integer[], weights real[], moments double precision[],
    item_ids @item_id@[], item_places @extschema@._places[]
);

COMMENT ON TYPE @extschema@._sequence IS
'Every user''s items by number, user after user and oldest first. Each place knows its user''s first and last.';

CREATE OR REPLACE FUNCTION @extschema@._read_sequence(reading @extschema@._reading)
RETURNS @extschema@._sequence
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sequence @extschema@._sequence;
BEGIN
    WITH entries AS MATERIALIZED (
        SELECT row_number() OVER ()::integer AS place, own.*
        FROM @extschema@._read_histories(reading) AS history, LATERAL (
            SELECT item_id, weight, last_at, row_number() OVER whole::integer AS step,
                count(*) OVER whole::integer AS n_steps
            FROM @extschema@._examples(history, reading)
            -- A basket is shuffled, so that in a large one each item has other neighbours for each user.
            WINDOW whole AS (
                ORDER BY last_at, hashtextextended(item_id::text, reading.seed # hashtext(history.user_id::text))
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
            )
        ) AS own
    ),
    items AS MATERIALIZED (
        SELECT row_number() OVER (ORDER BY item_id @bytewise@)::integer AS i, *
        FROM (
            SELECT item_id, sum(weight::double precision) AS people, array_agg(place) AS places
            FROM entries GROUP BY item_id
        ) AS by_item
    )
    SELECT
        ARRAY(SELECT place - step + 1 FROM entries), ARRAY(SELECT place - step + n_steps FROM entries),
        ARRAY(SELECT i FROM (SELECT i, unnest(places) AS place FROM items) AS entry ORDER BY place),
        ARRAY(SELECT weight FROM entries), ARRAY(SELECT last_at FROM entries),
        ARRAY(SELECT item_id FROM items), ARRAY(SELECT (people, places)::@extschema@._places FROM items)
    INTO sequence;
    RETURN sequence;
END
$$;

COMMENT ON FUNCTION @extschema@._read_sequence IS 'Reads the source, up to the cut, into a sequence.';

CREATE OR REPLACE FUNCTION @extschema@._trend_in(
    sequence @extschema@._sequence, newest double precision, half_life double precision
)
RETURNS TABLE (trend double precision[])
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT (
            SELECT coalesce(sum(@extschema@._freshness((sequence).moments[place], newest, half_life)), 0)
            FROM (SELECT unnest(places) AS place) AS own WHERE (sequence).weights[place] = 1
        )
        FROM unnest((sequence).item_places)
    )
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._trend_in IS 'One row: the trend of each item of a sequence.';
