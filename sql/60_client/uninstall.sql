CREATE OR REPLACE FUNCTION @extschema@._uninstall()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    home oid := (SELECT oid FROM pg_namespace WHERE nspname = @schema_name@);
    theirs text := (
        SELECT string_agg(label, ', ') FROM @extschema@._contents AS addition
        WHERE NOT ours AND EXISTS (
            SELECT FROM pg_depend AS d
            JOIN @extschema@._contents AS base ON (base.classid, base.objid) = (d.refclassid, d.refobjid)
            WHERE (d.classid, d.objid) = (addition.classid, addition.objid) AND d.deptype = 'a' AND base.ours
        )
    );
    dependents text;
BEGIN
    IF theirs IS NOT NULL THEN
        RAISE EXCEPTION 'uninstalling would also drop: %', theirs
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Drop those first.';
    END IF;
    PERFORM @extschema@._note('will_fold', NULL);
    SET CONSTRAINTS @extschema@.@trigger@_fold IMMEDIATE;
    PERFORM @extschema@._lock_out(with_writers => true);
    dependents := @extschema@._drop_all(ARRAY(
        SELECT format('DROP %s %s', replace(type, 'composite ', ''), identity) FROM @extschema@._contents
        WHERE ours AND type NOT IN ('index', 'trigger') ORDER BY objid DESC
    ));
    IF dependents IS NOT NULL THEN
        RAISE EXCEPTION 'other objects depend on the recommender: %', dependents
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Drop or change those first.';
    END IF;

    IF obj_description(home, 'pg_namespace') = 'A baseline_pg recommender.' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = home
    ) THEN
        DROP SCHEMA @extschema@;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._uninstall IS 'Drops all that we made, ratings included, or nothing.';
