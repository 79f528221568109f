-- The one way in which a function gains an argument: the old one is set aside, what depends on it and the rights to it
-- pass to the new one, and it is dropped.

CREATE OR REPLACE FUNCTION @extschema@._with_old_names(text text)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN SELECT * FROM @extschema@._outdated() LOOP
        text := replace(text, format('_outdated_%s_', old.objid), old.name);
    END LOOP;
    RETURN text;
END
$$;

COMMENT ON FUNCTION @extschema@._with_old_names IS
'Puts back the names of what was set aside, which now mean the new objects.';

CREATE OR REPLACE FUNCTION @extschema@._carry_dependents()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner text := current_setting('role');
    dependent record;
BEGIN
    PERFORM set_config('role', current_setting('baseline_pg.installer'), true);
    FOR dependent IN
        WITH old AS MATERIALIZED (SELECT classid, objid FROM @extschema@._outdated()),
        users AS (
            SELECT d.classid, d.objid FROM pg_depend AS d
            WHERE (refclassid, refobjid) IN (TABLE old) AND deptype = 'n'
        )
        SELECT 'view ' || view.oid::regclass AS label, format(
            'CREATE OR REPLACE VIEW %s %s AS %s',
            view.oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(view.oid)
        ) AS definition
        FROM pg_rewrite AS rule JOIN pg_class AS view ON view.oid = ev_class AND relkind = 'v'
        WHERE (rule.tableoid, rule.oid) IN (TABLE users) AND (view.tableoid, view.oid) NOT IN (TABLE old)
        UNION ALL
        SELECT 'function ' || oid::regprocedure, pg_get_functiondef(oid) FROM pg_proc
        WHERE (tableoid, oid) IN (TABLE users) AND (tableoid, oid) NOT IN (TABLE old) AND prosqlbody IS NOT NULL
    LOOP
        BEGIN
            EXECUTE @extschema@._with_old_names(dependent.definition);
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE EXCEPTION 'the upgrade cannot carry over %: %', dependent.label, SQLERRM
                USING ERRCODE = 'dependent_objects_still_exist',
                      HINT = 'Upgrade as a role that owns it too, or drop it and create it again afterwards.';
        END;
    END LOOP;
    PERFORM set_config('role', owner, true);
END
$$;

COMMENT ON FUNCTION @extschema@._carry_dependents IS
'Points users'' views and parsed functions at the new definitions.';

CREATE OR REPLACE FUNCTION @extschema@._grants_to_carry()
RETURNS text[]
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(array_agg(format(
        'GRANT EXECUTE ON FUNCTION %s TO %s %s',
        successor.oid::regprocedure, grantee::regrole, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
    )), '{}')
    FROM @extschema@._outdated() AS old JOIN pg_proc AS f ON (f.tableoid, f.oid) = (old.classid, old.objid),
        aclexplode(f.proacl), LATERAL (
            -- Of several overloads, the one whose arguments start with the old ones.
            SELECT oid FROM pg_proc AS new WHERE (new.proname, new.pronamespace) = (old.name, f.pronamespace)
            ORDER BY starts_with(new.proargtypes::text || ' ', f.proargtypes::text || ' ') DESC LIMIT 1
        ) AS successor
    WHERE successor.oid <> f.oid AND grantee NOT IN (0, f.proowner);
$$;

COMMENT ON FUNCTION @extschema@._grants_to_carry IS 'The statements that give each new function the grants of the old.';

CREATE OR REPLACE FUNCTION @extschema@._drop_all(drops text[])
RETURNS text
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    blocked text[];
    statement text;
    complaint text;
    dependents text;
BEGIN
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
            RETURN replace(dependents, chr(10), '; ');
        END IF;
        drops := blocked;
    END LOOP;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._drop_all IS
'Runs DROP statements in any order that works. Returns what is in the way, if anything.';

CREATE OR REPLACE FUNCTION @extschema@._retire()
RETURNS text[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    grants text[] := @extschema@._grants_to_carry();
    dependents text;
BEGIN
    PERFORM @extschema@._carry_dependents();
    dependents := @extschema@._drop_all(ARRAY(
        SELECT format('DROP %s %s', kind, identity) FROM @extschema@._outdated() ORDER BY objid DESC
    ));
    IF dependents IS NOT NULL THEN
        RAISE EXCEPTION 'the upgrade cannot carry over your objects: %', @extschema@._with_old_names(dependents)
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Drop those, and create them again afterwards.';
    END IF;
    RETURN grants;
END
$$;

COMMENT ON FUNCTION @extschema@._retire IS
'Drops all that is outdated, and returns the grants that its successors are owed.';
