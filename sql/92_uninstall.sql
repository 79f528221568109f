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
    drops text[];
    blocked text[];
    statement text;
    complaint text;
    dependents text;
BEGIN
    IF theirs IS NOT NULL THEN
        RAISE EXCEPTION 'uninstalling would also drop: %', theirs
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Drop those first.';
    END IF;
    PERFORM @extschema@._note('will_fold', NULL);
    SET CONSTRAINTS @extschema@.@trigger@_fold IMMEDIATE;
    PERFORM @extschema@._lock_out(with_writers => true);
    drops := ARRAY(
        SELECT format('DROP %s %s', replace(type, 'composite ', ''), identity) FROM @extschema@._contents
        WHERE ours AND type NOT IN ('index', 'trigger') ORDER BY objid DESC
    );

    -- Without CASCADE: drop what can be dropped, until nothing is left or nothing gives way.
    WHILE drops <> '{}' LOOP
        blocked := '{}';
        FOREACH statement IN ARRAY drops LOOP
            BEGIN
                EXECUTE statement;
            EXCEPTION WHEN dependent_objects_still_exist THEN
                -- The shortest complaint is about the object nearest to the user's, and names none of ours.
                GET STACKED DIAGNOSTICS complaint = PG_EXCEPTION_DETAIL;
                IF blocked = '{}' OR length(complaint) < length(dependents) THEN
                    dependents := complaint;
                END IF;
                blocked := blocked || statement;
            END;
        END LOOP;
        IF blocked = drops THEN
            RAISE EXCEPTION 'other objects depend on the recommender: %', replace(dependents, E'\n', '; ')
                USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Drop or change those first.';
        END IF;
        drops := blocked;
    END LOOP;

    IF obj_description(home, 'pg_namespace') = 'A baseline_pg recommender.' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = home
    ) THEN
        DROP SCHEMA @extschema@;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._uninstall IS 'Drops all that we made, ratings included, or nothing.';
