-- Which triggers a source gets.

CREATE OR REPLACE FUNCTION @extschema@._missing_triggers(member regclass)
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(
        $q$CREATE TRIGGER @trigger@_%s %s ON %s %s EXECUTE FUNCTION @extschema@._track_%s()$q$,
        suffix, event, member, manner, tracker
    )
    FROM (
        -- The writer evaluates WHEN, so it can call none of our functions.
        SELECT suffix, event, 'row', format(
            $q$FOR EACH ROW WHEN ((nullif(set_config(
                '@setting@_rows', (nullif(current_setting('@setting@_rows', true), '')::bigint + %s)::text, true
            ), '')::bigint > %s) IS NOT true)$q$,
            n_rows, @extschema@._few_rows()
        )
        FROM (VALUES ('row', 'AFTER INSERT OR DELETE', 1), ('updated_row', 'AFTER UPDATE', 2)) AS t (suffix, event, n_rows)
        WHERE member = @extschema@._source_table()  -- partitions inherit these
        UNION ALL
        VALUES
            ('open', 'BEFORE INSERT OR UPDATE OR DELETE', 'opening', ''),
            ('inserts', 'AFTER INSERT', 'statement', 'REFERENCING NEW TABLE new_rows'),
            ('updates', 'AFTER UPDATE', 'statement', 'REFERENCING NEW TABLE new_rows OLD TABLE old_rows'),
            ('deletes', 'AFTER DELETE', 'statement', 'REFERENCING OLD TABLE old_rows'),
            ('truncate', 'AFTER TRUNCATE', 'truncate', '')
    ) AS wanted (suffix, event, tracker, manner)
    WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member AND tgname = '@trigger@_' || suffix);
$$;

COMMENT ON FUNCTION @extschema@._missing_triggers IS 'The statements that give the source, or a partition, our triggers.';

CREATE OR REPLACE FUNCTION @extschema@._arm()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    propagation text := @extschema@._citus_propagation('off');
    statement text;
BEGIN
    FOR statement IN SELECT @extschema@._missing_triggers(@extschema@._source_table()) WHERE @extschema@._is_watched() LOOP
        EXECUTE statement;
    END LOOP;
    -- Only a table's owner may say when a trigger fires. One that someone has turned off stays off.
    FOR statement IN
        SELECT format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', target, wanted, name)
        FROM @extschema@._unarmed() WHERE mode = 'O' AND is_ours_to_set
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM @extschema@._citus_propagation(propagation);
END
$$;

COMMENT ON FUNCTION @extschema@._arm IS 'Sees that the source has its triggers, and that replication sets them off too.';

CREATE OR REPLACE FUNCTION @extschema@._watch()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT @extschema@._missing_triggers(member) FROM @extschema@._family(@extschema@._source_table()) AS member
        JOIN pg_class ON oid = member
        WHERE @extschema@._is_watched() AND relkind <> 'f'
            AND has_table_privilege(member, 'TRIGGER') AND has_schema_privilege(relnamespace, 'USAGE')
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM @extschema@._arm();
END
$$;

COMMENT ON FUNCTION @extschema@._watch IS 'Puts our triggers on a live source and its partitions.';

CREATE OR REPLACE FUNCTION @extschema@._unwatch()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    tracker record;
BEGIN
    FOR tracker IN
        SELECT oid::regproc::text AS name, pg_get_functiondef(oid) AS definition, obj_description(oid, 'pg_proc') AS about
        FROM unnest('{row, opening, statement, truncate}'::text[]) AS kind
        JOIN pg_proc ON oid = format('%I._track_%s()', @schema_name@, kind)::regprocedure
    LOOP
        -- DROP TRIGGER is for a table's owner alone, and we may not be that. Only triggers can depend on these.
        EXECUTE format('DROP FUNCTION %s CASCADE', tracker.name);
        EXECUTE tracker.definition;
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', tracker.name, tracker.about);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._unwatch IS 'Takes our triggers off every table.';

CREATE OR REPLACE FUNCTION @extschema@._refuse_write()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE EXCEPTION 'ratings are read from the attached table %', @extschema@._source_table()
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Write to that table, or detach() first.';
END
$$;

COMMENT ON FUNCTION @extschema@._refuse_write IS 'Guards the ratings table while another is attached.';

CREATE OR REPLACE FUNCTION @extschema@._guard_ratings()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
BEGIN
    DROP TRIGGER IF EXISTS _refuse_write ON @extschema@.ratings;
    IF @extschema@._source_table() <> @extschema@._own('ratings') THEN
        -- A restore, which empties the search path, must get the stored ratings back in.
        CREATE TRIGGER _refuse_write BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON @extschema@.ratings
        WHEN (current_setting('search_path') <> '') EXECUTE FUNCTION @extschema@._refuse_write();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._guard_ratings IS 'Closes the ratings table to writes if another is attached, or opens it.';
