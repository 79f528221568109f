-- Runs before the revisions: makes sure that the schema is ours to install into or upgrade.
DO $$
DECLARE
    home oid;
    found_objects text;
    installed jsonb;
    holder text;
    owner name;
BEGIN
    IF current_setting('server_version_num')::integer < 140000 THEN
        RAISE EXCEPTION 'baseline_pg needs PostgreSQL 14 or later, and this is %', current_setting('server_version')
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('baseline_pg install ' || @schema_name@, 0));
    -- What later steps need to know of the schema as it was found.
    PERFORM set_config('baseline_pg.' || name, value, true)
    FROM (VALUES ('installed', ''), ('source', ''), ('theirs', '{}'), ('older', '{}')) AS blank (name, value);
    PERFORM set_config('baseline_pg.installer', current_setting('role'), true);

    SELECT oid INTO home FROM pg_namespace WHERE nspname = @schema_name@;
    IF home IS NULL THEN
        CREATE SCHEMA @extschema@;
        FOR holder IN  -- whatever default privileges gave
            SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM pg_namespace, aclexplode(nspacl) WHERE nspname = @schema_name@ AND grantee <> nspowner
        LOOP
            EXECUTE format($q$REVOKE ALL ON SCHEMA @extschema@ FROM %s$q$, holder);
        END LOOP;
        COMMENT ON SCHEMA @extschema@ IS 'A baseline_pg recommender.';
    END IF;

    IF NOT EXISTS (SELECT FROM pg_proc WHERE pronamespace = home AND proname = '_about') THEN
        SELECT string_agg(description, ', ') INTO found_objects
        FROM (
            SELECT pg_describe_object(classid, objid, 0) AS description
            FROM pg_depend
            WHERE refclassid = 'pg_namespace'::regclass AND refobjid = home AND deptype = 'n'
            ORDER BY 1 LIMIT 3
        ) AS sample;
        IF found_objects IS NOT NULL THEN
            RAISE EXCEPTION 'schema "%" holds other objects, such as %', @schema_name@, found_objects
                USING ERRCODE = 'duplicate_schema', HINT = 'Give the recommender a new or empty schema.';
        END IF;
        CREATE TABLE @extschema@._alembic_version (version_num varchar(32) PRIMARY KEY);
        RETURN;
    END IF;

    installed := @extschema@._about();
    IF installed ->> 'version' > '@version@' THEN
        RAISE EXCEPTION 'schema "%" is at version %, newer than this installer (@version@)',
            @schema_name@, installed ->> 'version'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Upgrade the baseline-pg package.';
    END IF;
    IF (installed ->> 'user_id_type', installed ->> 'item_id_type') <> ('@user_id@', '@item_id@') THEN
        RAISE EXCEPTION 'schema "%" has % user ids and % item ids, not @user_id@ and @item_id@',
            @schema_name@, installed ->> 'user_id_type', installed ->> 'item_id_type'
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Name those id types, or install into another schema.';
    END IF;

    -- New objects must belong to the role that the old ones run as.
    SELECT pg_get_userbyid(proowner) INTO owner FROM pg_proc WHERE pronamespace = home AND proname = '_about';
    IF NOT pg_has_role(owner, 'USAGE') THEN
        PERFORM set_config('baseline_pg.installer', owner, true);
    END IF;
    IF owner <> current_user THEN
        PERFORM set_config('role', owner, true);
    END IF;

    -- A schema-only dump restores the version table empty, and replication can fill it with another's version.
    IF NOT EXISTS (SELECT FROM @extschema@._alembic_version WHERE version_num = installed ->> 'version') THEN
        DELETE FROM @extschema@._alembic_version;
        INSERT INTO @extschema@._alembic_version VALUES (installed ->> 'version');
    END IF;
    PERFORM set_config('baseline_pg.installed', installed ->> 'version', true);
    PERFORM set_config('baseline_pg.older', ARRAY(SELECT objid FROM @extschema@._contents)::text, true);
    -- Whatever users have added stays out of the manifest that this upgrade writes.
    PERFORM set_config('baseline_pg.theirs', coalesce(jsonb_object_agg(objid, label), '{}')::text, true)
    FROM @extschema@._contents WHERE NOT ours;
END
$$;
