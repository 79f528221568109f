DO $$
DECLARE
    -- Set by migrations/prepare.sql.
    theirs text[] := current_setting('baseline_pg.theirs');
BEGIN
    -- A function rather than a table, so that a dump of the schema alone keeps it.
    EXECUTE format(
        $q$CREATE OR REPLACE FUNCTION @extschema@._manifest() RETURNS text[] LANGUAGE sql STABLE RETURN %L::text[]$q$,
        ARRAY(
            SELECT label FROM @extschema@._contents WHERE label <> ALL(theirs) AND NOT follows_source
            ORDER BY label COLLATE "C"
        )
    );
    COMMENT ON FUNCTION @extschema@._manifest IS 'The objects that were installed.';

    PERFORM @extschema@._close_up(older => current_setting('baseline_pg.older')::oid[]);
    PERFORM @extschema@._carry_grants(from_0002 => current_setting('baseline_pg.installed') = '0002');
END
$$;
