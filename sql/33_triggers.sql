-- Which triggers a source gets.

CREATE OR REPLACE FUNCTION @extschema@._watch(source regclass)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class AS c WHERE oid = source);
    -- Only a table's owner may say when a trigger fires.
    is_owner boolean := pg_has_role(relation.relowner, 'USAGE');
    -- Statement triggers are many times cheaper in bulk, but miss what is written to another member of a family
    -- of tables, or by logical replication. There the row trigger counts.
    by_statement boolean := is_owner AND relation.relkind = 'r'
        AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = source);
    wanted record;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('insert', 'AFTER INSERT', 'REFERENCING NEW TABLE new_rows', NULL, by_statement),
            ('update', 'AFTER UPDATE', 'REFERENCING NEW TABLE new_rows OLD TABLE old_rows', NULL, by_statement),
            ('delete', 'AFTER DELETE', 'REFERENCING OLD TABLE old_rows', NULL, by_statement),
            -- ENABLE TRIGGER ALL forgets that it was for replicas only, and it would then count each row again.
            ('row', 'AFTER INSERT OR UPDATE OR DELETE',
                'FOR EACH ROW' || CASE
                    WHEN by_statement THEN ' WHEN (current_setting(''session_replication_role'') = ''replica'')' ELSE ''
                END,
                CASE WHEN by_statement THEN 'REPLICA' ELSE 'ALWAYS' END, true),
            ('truncate', 'AFTER TRUNCATE', '', 'ALWAYS', true)
        ) AS t (suffix, event, manner, fires, applies),
            LATERAL (SELECT source AS target) AS whole
        WHERE applies
        UNION ALL
        SELECT 'partition', 'BEFORE TRUNCATE', '', NULL, true, relid
        FROM pg_partition_tree(source)
        WHERE isleaf AND level > 0 AND has_table_privilege(relid, 'TRIGGER') AND has_table_privilege(relid, 'SELECT')
    LOOP
        EXECUTE format(
            'CREATE TRIGGER @trigger@_%s %s ON %s %s EXECUTE FUNCTION @extschema@._track()',
            wanted.suffix, wanted.event, wanted.target, wanted.manner
        );
        IF wanted.fires IS NOT NULL AND is_owner THEN
            EXECUTE format('ALTER TABLE %s ENABLE %s TRIGGER @trigger@_%s', source, wanted.fires, wanted.suffix);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._watch IS 'Puts our triggers on the source.';

CREATE OR REPLACE FUNCTION @extschema@._rewatch_replication()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    asleep record;
BEGIN
    FOR asleep IN
        SELECT tgrelid::regclass AS source, tgname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
        WHERE tgname IN ('@trigger@_row', '@trigger@_truncate') AND tgenabled = 'O'
            AND pg_has_role(relowner, 'USAGE') AND tgrelid IN (SELECT srrelid FROM pg_subscription_rel)
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', asleep.source, asleep.tgname);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._rewatch_replication IS
'Where a subscription feeds the source, undoes what ENABLE TRIGGER ALL did to our triggers.';

CREATE OR REPLACE FUNCTION @extschema@._unwatch()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    track regproc := format('%I._track', @schema_name@);
    definition text := pg_get_functiondef(track);
    description text := obj_description(track, 'pg_proc');
BEGIN
    -- DROP TRIGGER is for a table's owner alone, and we may not be that. Only triggers can depend on this function.
    DROP FUNCTION @extschema@._track CASCADE;
    EXECUTE definition;
    EXECUTE format('COMMENT ON FUNCTION @extschema@._track IS %L', description);
    REVOKE ALL ON FUNCTION @extschema@._track FROM PUBLIC;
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
