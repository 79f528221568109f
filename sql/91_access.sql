CREATE OR REPLACE VIEW @extschema@._privileges AS
WITH ours AS (
    SELECT
        c.type,
        c.identity,
        f.provolatile,
        coalesce(f.proname, r.relname, t.typname) AS name
    FROM @extschema@._contents AS c
    LEFT JOIN pg_catalog.pg_proc AS f ON c.classid = 'pg_proc'::regclass AND c.objid = f.oid
    LEFT JOIN pg_catalog.pg_class AS r ON c.classid = 'pg_class'::regclass AND c.objid = r.oid
    LEFT JOIN pg_catalog.pg_type AS t ON c.classid = 'pg_type'::regclass AND c.objid = t.oid
    WHERE c.ours AND c.type IN ('function', 'table', 'view', 'type')
)

SELECT
    CASE WHEN ours.type = 'view' THEN 'table' ELSE ours.type END || ' ' || ours.identity AS target,
    CASE ours.type
        WHEN 'function' THEN 'EXECUTE'
        WHEN 'view' THEN 'SELECT'
        WHEN 'table' THEN 'SELECT, INSERT, UPDATE, DELETE'
        ELSE 'USAGE'
    END AS privilege,
    CASE
        WHEN ours.name IN ('ratings', 'items', '_settle') THEN 'write'
        WHEN ours.name IN ('verify', 'evaluate') THEN NULL
        WHEN ours.name !~ '^_' AND (ours.type = 'view' OR ours.provolatile = 's') THEN 'read'
        -- A view calls its functions with the reader's own rights.
        WHEN ours.name IN (
            '_shrink', '_bias', '_damping', '_estimate', '_clip', '_mean', '_read_state', '_fitted_bias', '_no_answer',
            '_source_table', '_own', '_about', '_recommendation', '_explanation', '_similar'
        ) THEN 'read'
    END AS level
FROM ours;

COMMENT ON VIEW @extschema@._privileges IS 'Each of our objects, and the lowest level of access that includes it.';

CREATE OR REPLACE FUNCTION @extschema@._close_to_public()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target text;
BEGIN
    FOR target IN SELECT p.target FROM @extschema@._privileges AS p LOOP
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', target);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._close_to_public IS 'Takes back what PostgreSQL grants to everyone by default.';

CREATE OR REPLACE FUNCTION @extschema@.grant_access(role text, level text DEFAULT 'read')
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    needed record;
BEGIN
    IF level IS NULL OR level NOT IN ('read', 'write') THEN
        RAISE EXCEPTION 'level must be ''read'' or ''write'', not %', quote_nullable(level)
            USING ERRCODE = 'invalid_parameter_value';
    -- The lookup also keeps out "public", which GRANT would take to mean everyone.
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE EXCEPTION 'role "%" does not exist', role USING ERRCODE = 'undefined_object';
    END IF;
    -- After a restore with --no-privileges, only the schema keeps roles from the owner's functions.
    PERFORM @extschema@._close_to_public();
    EXECUTE format('GRANT USAGE ON SCHEMA @extschema@ TO %I', role);
    FOR needed IN SELECT * FROM @extschema@._privileges AS p WHERE p.level IN ('read', grant_access.level) LOOP
        EXECUTE format('GRANT %s ON %s TO %I', needed.privilege, needed.target, role);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@.grant_access IS
'Lets a role read the views and call the queries or, with ''write'', also use the ratings and items tables.';
