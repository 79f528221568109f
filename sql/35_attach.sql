CREATE OR REPLACE FUNCTION @extschema@._switch_source(
    source regclass, user_column name, item_column name, rating_column name, condition text, live boolean, path text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = 0
SET client_min_messages = warning
AS $$
DECLARE
    previous regclass := @extschema@._source_table();
    propagation text := @extschema@._citus_propagation('off');
BEGIN
    -- Writers queue behind a lock request that waits, so wait briefly and often.
    -- Now and then wait past deadlock_timeout, which is what makes autovacuum give way.
    FOR attempt IN 1..120 LOOP
        PERFORM set_config('lock_timeout', CASE WHEN attempt % 20 = 0 THEN '1200ms' ELSE '100ms' END, true);
        BEGIN
            PERFORM @extschema@._unwatch();
            DROP TRIGGER IF EXISTS _refuse_write ON @extschema@.ratings;
            PERFORM @extschema@._bind(source, user_column, item_column, rating_column, condition, path);
            IF source <> @extschema@._own('ratings') THEN
                CREATE TRIGGER _refuse_write BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON @extschema@.ratings
                EXECUTE FUNCTION @extschema@._refuse_write();
            END IF;
            UPDATE @extschema@._control SET uncounted = true WHERE id = 1;
            IF live THEN
                PERFORM @extschema@._watch(source);
            END IF;
            -- What was learned describes the ratings that it was learned from.
            IF source <> previous AND EXISTS (
                SELECT FROM @extschema@._control WHERE num_nonnulls(fitted_at, personalized_at) > 0
            ) THEN
                PERFORM @extschema@._store_fit(NULL, NULL, '{}', '{}');
                PERFORM @extschema@._drop_links();
            END IF;
            PERFORM @extschema@._citus_propagation(propagation);
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.3);
        END;
    END LOOP;
    RAISE EXCEPTION 'an open transaction has kept % or % busy for a minute', source, previous
        USING ERRCODE = 'lock_not_available', HINT = 'Try again when it has ended.';
END
$$;

COMMENT ON FUNCTION @extschema@._switch_source IS 'Moves the views and triggers to a source. refresh must follow.';

CREATE OR REPLACE FUNCTION @extschema@._begin_attach(
    source regclass, user_column name, item_column name, rating_column name, condition text, live boolean,
    caller_path name[]
)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path text := array_to_string(
        ARRAY(SELECT quote_ident(s) FROM unnest('{pg_catalog}' || caller_path || '{pg_temp}') AS s), ', '
    );
BEGIN
    IF num_nulls(source, user_column, item_column, rating_column, live) > 0 THEN
        RAISE EXCEPTION 'of the arguments of attach, only the condition may be NULL'
            USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM @extschema@._take_turn('attach');
    PERFORM @extschema@._check_source(source, user_column, item_column, rating_column);
    IF live THEN
        PERFORM @extschema@._check_live(source, ARRAY[item_column, rating_column], condition, path);
    END IF;
    PERFORM @extschema@._try_condition(source, condition, path);
    PERFORM @extschema@._switch_source(source, user_column, item_column, rating_column, condition, live, path);
    PERFORM @extschema@._advise(source, user_column, item_column, rating_column, condition, live);
END
$$;

COMMENT ON FUNCTION @extschema@._begin_attach IS 'begin_attach, as the owner of the recommender.';

CREATE OR REPLACE FUNCTION @extschema@.begin_attach(
    source regclass, user_column text, item_column text, rating_column text,
    condition text DEFAULT NULL, live boolean DEFAULT TRUE
)
RETURNS void
LANGUAGE sql
-- No SET clause: the condition is read under the caller's search_path.
RETURN @extschema@._begin_attach(
    source, user_column, item_column, rating_column, condition, live, pg_catalog.current_schemas(FALSE)
);

COMMENT ON FUNCTION @extschema@.begin_attach IS
'The first half of attach. Commit it, then call refresh(): writers then do not wait while the table is counted.';

CREATE OR REPLACE FUNCTION @extschema@.attach(
    source regclass, user_column text, item_column text, rating_column text,
    condition text DEFAULT NULL, live boolean DEFAULT TRUE
)
RETURNS void
LANGUAGE sql
AS $$
    SELECT @extschema@.begin_attach(source, user_column, item_column, rating_column, condition, live);
    SELECT @extschema@.refresh();
$$;

COMMENT ON FUNCTION @extschema@.attach IS 'Reads an application''s table in place of ratings.';

CREATE OR REPLACE FUNCTION @extschema@._begin_detach()
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._take_turn('detach');
    IF @extschema@._source_table() = @extschema@._own('ratings') THEN
        RETURN false;
    END IF;
    PERFORM @extschema@._switch_source(
        @extschema@._own('ratings'), 'user_id', 'item_id', 'rating', NULL, true, 'pg_catalog'
    );
    RETURN true;
END
$$;

COMMENT ON FUNCTION @extschema@._begin_detach IS 'The quick half of detach. Returns whether a table was attached.';

CREATE OR REPLACE FUNCTION @extschema@.detach()
RETURNS void
LANGUAGE sql
AS $$ SELECT @extschema@.refresh() WHERE @extschema@._begin_detach(); $$;

COMMENT ON FUNCTION @extschema@.detach IS 'Leaves the attached table as it was found, and goes back to ratings.';
