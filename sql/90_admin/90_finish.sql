DO $$
DECLARE
    -- Set by migrations/prepare.sql.
    theirs jsonb := current_setting('baseline_pg.theirs');
    owed text[];
    statement text;
BEGIN
    COMMENT ON FUNCTION @extschema@._manifest IS 'The objects that were installed.';
    owed := @extschema@._retire();
    -- A function rather than a table, so that a dump of the schema alone keeps it.
    EXECUTE format(
        $q$CREATE OR REPLACE FUNCTION @extschema@._manifest() RETURNS text[] LANGUAGE sql STABLE RETURN %L::text[]$q$,
        ARRAY(
            SELECT label FROM @extschema@._contents WHERE NOT (theirs ? objid::text OR follows_source)
            ORDER BY label COLLATE "C"
        )
    );

    PERFORM @extschema@._close_up(older => current_setting('baseline_pg.older')::oid[]);
    FOREACH statement IN ARRAY owed LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM @extschema@._carry_grants(from_0002 => current_setting('baseline_pg.installed') = '0002');
END
$$;
