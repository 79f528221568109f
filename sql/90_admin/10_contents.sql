-- Users may keep objects of their own in this schema. The manifest tells ours from theirs.

DO $$
BEGIN
    IF to_regproc(format('%I._manifest', @schema_name@)) IS NULL THEN
        CREATE FUNCTION @extschema@._manifest() RETURNS text[] LANGUAGE sql STABLE RETURN '{}'::text[];
    END IF;
END
$$;

CREATE OR REPLACE VIEW @extschema@._contents AS
WITH members AS (
    SELECT d.classid, d.objid
    FROM pg_catalog.pg_depend AS d
    INNER JOIN pg_catalog.pg_namespace AS home ON d.refobjid = home.oid
    WHERE d.refclassid = 'pg_namespace'::regclass AND d.deptype = 'n' AND home.nspname = @schema_name@
),

-- Indexes, triggers, policies and the like, which go silently with their table.
attached AS (
    SELECT d.classid, d.objid
    FROM pg_catalog.pg_depend AS d
    INNER JOIN members ON d.refclassid = members.classid AND d.refobjid = members.objid
    WHERE d.deptype = 'a'
),

objects AS (
    SELECT
        found.classid,
        found.objid,
        id.type,
        id.identity,
        id.type || ' ' || id.identity AS label,
        id.identity ~ '[.]_rating_(of|in)[(]|^(_refuse_write|@trigger@_[a-z_]+) on ' AS follows_source
    FROM (
        SELECT * FROM members
        UNION
        SELECT * FROM attached
    ) AS found
    CROSS JOIN LATERAL pg_catalog.pg_identify_object(found.classid, found.objid, 0) AS id
    WHERE id.type NOT IN ('default value', 'table constraint', 'publication relation')
)

SELECT
    objects.classid,
    objects.objid,
    objects.type,
    objects.identity,
    objects.label,
    objects.follows_source,
    objects.follows_source OR objects.label = any(@extschema@._manifest()) AS ours
FROM objects;

COMMENT ON VIEW @extschema@._contents IS 'Every object in this schema or on its tables, and whether we made it.';
