-- An upgrade marks all our functions, views and types as outdated, by their comments, and then defines everything anew.
-- What can be replaced in place is, so that queries and writes under way go on. What cannot is set aside under another
-- name. At the end, 30_retire.sql drops whatever still has the mark.

CREATE OR REPLACE FUNCTION @extschema@._outdated()
RETURNS TABLE (classid regclass, objid oid, kind text, identity text, name text)
LANGUAGE sql STABLE
AS $$
    SELECT classoid, objoid, replace(id.type, 'composite ', ''), id.identity, split_part(description, ' ', 4)
    FROM pg_description, pg_identify_object(classoid, objoid, 0) AS id
    WHERE starts_with(description, 'Outdated in @trigger@: ');
$$;

COMMENT ON FUNCTION @extschema@._outdated IS
'What this upgrade has not defined again so far, with the names that they had.';

CREATE OR REPLACE FUNCTION @extschema@._require_ours(object oid)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    theirs text := current_setting('baseline_pg.theirs')::jsonb ->> object::text;
BEGIN
    IF theirs IS NOT NULL THEN
        RAISE EXCEPTION 'this version needs the name of your %', theirs
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Rename that, and upgrade again.';
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._require_ours IS
'Stops an upgrade from replacing an object that a user keeps in our schema.';

CREATE OR REPLACE FUNCTION @extschema@._set_aside(wanted oid[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN
        SELECT * FROM @extschema@._outdated() WHERE objid = ANY(wanted) AND strpos(identity, '._outdated_' || objid) = 0
    LOOP
        EXECUTE format('ALTER %s %s RENAME TO _outdated_%s_', old.kind, old.identity, old.objid);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._set_aside IS
'Frees the names of outdated objects. What depends on them goes on working.';

CREATE OR REPLACE FUNCTION @extschema@._define_function(name name, definition text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home oid := quote_ident(@schema_name@)::regnamespace;
    namesakes oid[];
    versions tid[];
    new record;
BEGIN
    SELECT array_agg(oid), array_agg(ctid) INTO namesakes, versions
    FROM pg_proc WHERE proname = name AND pronamespace = home;
    IF namesakes IS NULL THEN
        EXECUTE definition;
        RETURN;
    END IF;
    BEGIN
        EXECUTE definition;
    EXCEPTION WHEN invalid_function_definition THEN  -- its result, or the name of an argument, has changed
        PERFORM @extschema@._require_ours(unnest(namesakes))
        WHERE NOT EXISTS (SELECT FROM @extschema@._outdated() WHERE objid = ANY(namesakes));
        PERFORM @extschema@._set_aside(namesakes);
        versions := ARRAY(SELECT ctid FROM pg_proc WHERE oid = ANY(namesakes));
        EXECUTE definition;
    END;
    SELECT oid, pronargs INTO new FROM pg_proc WHERE proname = name AND pronamespace = home AND ctid <> ALL(versions);
    IF new.oid = ANY(namesakes) THEN
        PERFORM @extschema@._require_ours(new.oid);
    END IF;
    -- These would make calls ambiguous. A public function's other overloads are yet to be defined.
    PERFORM @extschema@._set_aside(array_agg(oid)) FROM pg_proc
    WHERE oid = ANY(namesakes) AND oid <> new.oid AND (starts_with(name, '_') OR pronargs <> new.pronargs);
END
$$;

COMMENT ON FUNCTION @extschema@._define_function IS
'Runs a CREATE OR REPLACE FUNCTION, whatever its signature was before.';

CREATE OR REPLACE FUNCTION @extschema@._define_view(name name, definition text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old oid := to_regclass(format('%I.%I', @schema_name@, name));
BEGIN
    IF old IS NOT NULL THEN
        PERFORM @extschema@._require_ours(old);
        BEGIN
            EXECUTE definition;
            RETURN;
        EXCEPTION WHEN invalid_table_definition THEN  -- it has done more than gain columns at the end
            PERFORM @extschema@._set_aside(ARRAY[old]);
        END;
    END IF;
    EXECUTE definition;
END
$$;

COMMENT ON FUNCTION @extschema@._define_view IS 'Runs a CREATE OR REPLACE VIEW, whatever its columns were before.';

CREATE OR REPLACE FUNCTION @extschema@._attributes(composite regtype, OUT names name[], OUT types text[])
LANGUAGE sql STABLE
AS $$
    SELECT array_agg(attname ORDER BY attnum), array_agg(format_type(atttypid, atttypmod) ORDER BY attnum)
    FROM pg_type JOIN pg_attribute ON attrelid = typrelid WHERE pg_type.oid = composite;
$$;

COMMENT ON FUNCTION @extschema@._attributes IS 'The columns of a row type.';

CREATE OR REPLACE FUNCTION @extschema@._define_type(name name, definition text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old regtype := to_regtype(format('%I.%I', @schema_name@, name));
    had record := @extschema@._attributes(old);
    has record;
    change text;
BEGIN
    IF old IS NOT NULL THEN
        PERFORM @extschema@._require_ours(old);
        -- Tried under another name, since even a rename would keep all who use the old one waiting.
        EXECUTE regexp_replace(definition, '[.]' || name, '._trial_');
        has := @extschema@._attributes(format('%I._trial_', @schema_name@)::regtype);
        EXECUTE $q$DROP TYPE @extschema@._trial_$q$;

        -- If its columns stay where they are it is kept, and with it all that returns it or holds it just now.
        IF has.types[:cardinality(had.types)] = had.types THEN
            FOR change IN
                SELECT CASE
                    WHEN was IS NULL THEN format('ADD ATTRIBUTE %I %s', now, type)
                    ELSE format('RENAME ATTRIBUTE %I TO %I', was, now)
                END
                FROM unnest(had.names, has.names, has.types) AS columns (was, now, type) WHERE was IS DISTINCT FROM now
            LOOP
                EXECUTE format('ALTER TYPE %s %s', old, change);
            END LOOP;
            RETURN;
        END IF;
        PERFORM @extschema@._set_aside(ARRAY[old]);
    END IF;
    EXECUTE definition;
END
$$;

COMMENT ON FUNCTION @extschema@._define_type IS 'Runs a CREATE TYPE, whatever its columns were before.';
