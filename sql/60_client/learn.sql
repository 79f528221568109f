-- A learner in Python reads the ratings, works outside any transaction, and then stores what it has learned.

CREATE OR REPLACE FUNCTION @extschema@._rated_pairs()
RETURNS TABLE (user_id @user_id@, item_id @item_id@, rating double precision)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT s.user_id, s.item_id, avg(s.rating) FROM @extschema@._source AS s WHERE s.item_id IS NOT NULL GROUP BY 1, 2;
END
$$;

COMMENT ON FUNCTION @extschema@._rated_pairs IS
'The source''s ratings, with the mean of several for one user and item.';

CREATE OR REPLACE FUNCTION @extschema@._ratings_by_user()
RETURNS TABLE (item_ids text[], ratings double precision[])
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT array_agg(item_id::text), array_agg(rating) FROM @extschema@._source_rows
    WHERE user_id IS NOT NULL AND item_id IS NOT NULL GROUP BY user_id ORDER BY user_id;
END
$$;

COMMENT ON FUNCTION @extschema@._ratings_by_user IS 'The source''s ratings, in a row for each user.';

CREATE OR REPLACE FUNCTION @extschema@._source_id()
RETURNS oid
LANGUAGE sql STABLE
AS $$ SELECT @extschema@._source_table()::oid; $$;

COMMENT ON FUNCTION @extschema@._source_id IS 'Tells whether what was learned is still of the attached table.';

CREATE OR REPLACE FUNCTION @extschema@._drop_links()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    DELETE FROM @extschema@._links;
    DELETE FROM @extschema@._link_model;
$$;

COMMENT ON FUNCTION @extschema@._drop_links IS 'Goes back to one order for all.';

CREATE OR REPLACE FUNCTION @extschema@._store_links(source_id oid, links regclass, liked_from double precision)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._take_turn('personalize');
    IF source_id <> @extschema@._source_id() THEN
        RAISE EXCEPTION 'another table was attached or detached meanwhile'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run personalize again.';
    END IF;
    PERFORM @extschema@._drop_links();
    EXECUTE format(
        $q$INSERT INTO @extschema@._links SELECT item_id::@item_id@, targets::@item_id@[], millionths FROM %s$q$, links
    );
    INSERT INTO @extschema@._link_model (liked_from) VALUES (_store_links.liked_from);
END
$$;

COMMENT ON FUNCTION @extschema@._store_links IS 'Swaps in the links in a table of item_id, targets and millionths.';
