-- The source of the ratings is known only to objects that are generated here:
--
--   view _native         its rows that count, with the user id as the source has it, so that its index is used
--   view _source         the same with our types, for public views to depend on
--   _rating_of(row)      the item and rating of one row, if it counts
--
-- PostgreSQL stores all three parsed, so they follow renames, survive a restore, and need nothing from an upgrade.

CREATE OR REPLACE VIEW @extschema@._attachment AS
SELECT
    row_type.typrelid::regclass AS source,
    EXISTS (
        SELECT 1 FROM pg_catalog.pg_trigger AS t
        INNER JOIN pg_catalog.pg_proc AS f ON t.tgfoid = f.oid
        WHERE t.tgrelid = row_type.typrelid AND f.pronamespace = home.oid AND f.proname = '_track'
    ) AS live
FROM pg_catalog.pg_namespace AS home
INNER JOIN pg_catalog.pg_proc AS helper ON home.oid = helper.pronamespace AND helper.proname = '_rating_of'
INNER JOIN pg_catalog.pg_type AS row_type ON row_type.oid = helper.proargtypes[0]
WHERE home.nspname = @schema_name@;

COMMENT ON VIEW @extschema@._attachment IS 'One row: the source, and whether triggers follow it.';

CREATE OR REPLACE FUNCTION @extschema@._own(relation name)
RETURNS regclass
LANGUAGE sql STABLE
RETURN to_regclass(format('%I.%I', @schema_name@, relation));

COMMENT ON FUNCTION @extschema@._own IS 'Finds a table or view in this schema.';

CREATE OR REPLACE FUNCTION @extschema@._unbind()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
BEGIN
    CREATE OR REPLACE VIEW @extschema@._source AS
    SELECT NULL::@user_id@ AS user_id, NULL::@item_id@ AS item_id, NULL::double precision AS rating WHERE false;
    DROP VIEW IF EXISTS @extschema@._native;
    DROP FUNCTION IF EXISTS @extschema@._rating_of;
END
$$;

COMMENT ON FUNCTION @extschema@._unbind IS 'Lets go of the source, keeping the views that users depend on.';

CREATE OR REPLACE FUNCTION @extschema@._bind(
    source regclass, user_column name, item_column name, rating_column name, condition text, path text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    qualified text := source::text;
    alias name := (SELECT relname FROM pg_class WHERE oid = source);
    outputs text := format(
        '%I::@item_id@ @collated@ AS item_id, %I::double precision AS rating', item_column, rating_column
    );
    -- The range also leaves out NaN and the infinities.
    counts text := format(E'%I BETWEEN -1e100 AND 1e100 AND (%s\n)', rating_column, coalesce(condition, 'true'));
    used text;
    is_narrow boolean;
BEGIN
    PERFORM @extschema@._unbind();
    -- The condition means what it would to the caller.
    PERFORM set_config('search_path', path, true);
    EXECUTE format(
        'CREATE VIEW @extschema@._native AS SELECT %I AS user_id, %s FROM %s AS %I WHERE %s',
        user_column, outputs, qualified, alias, counts
    );

    -- Naming only the columns in use leaves the application free to drop or retype the others.
    SELECT string_agg(DISTINCT format('($1).%1$I AS %1$I', attribute.attname), ', ') INTO used
    FROM pg_rewrite AS rule
    JOIN pg_depend AS d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule.oid AND d.refobjid = source
    JOIN pg_attribute AS attribute ON attribute.attrelid = source AND attribute.attnum = d.refobjsubid
    WHERE rule.ev_class = @extschema@._own('_native');
    EXECUTE format(
        'CREATE FUNCTION @extschema@._rating_of(_written %s) RETURNS SETOF @extschema@._rating LANGUAGE sql STABLE
         BEGIN ATOMIC SELECT %s FROM (SELECT %s) AS %I WHERE %s; END',
        qualified, outputs, used, alias, counts
    );
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);

    -- Told that an integer equals its own cast, the planner can carry a bigint condition through to the index.
    SELECT atttypid IN ('integer'::regtype, 'smallint'::regtype) INTO is_narrow
    FROM pg_attribute WHERE attrelid = source AND attname = user_column;
    EXECUTE format(
        'CREATE OR REPLACE VIEW @extschema@._source AS
         SELECT user_id::@user_id@ @user_collated@ AS user_id, item_id, rating FROM @extschema@._native WHERE %s',
        CASE WHEN is_narrow THEN 'user_id = user_id::bigint' ELSE 'user_id IS NOT NULL' END
    );

    REVOKE ALL ON FUNCTION @extschema@._rating_of FROM PUBLIC;
    REVOKE ALL ON @extschema@._native FROM PUBLIC;
    COMMENT ON VIEW @extschema@._native IS 'The rows of the source that count.';
    COMMENT ON VIEW @extschema@._source IS 'The rows of the source that count and have a user, with our id types.';
    COMMENT ON FUNCTION @extschema@._rating_of IS 'The item and rating of a row of the source, if it counts.';
END
$$;

COMMENT ON FUNCTION @extschema@._bind IS 'Generates the objects that know the source.';

DO $$
BEGIN
    IF @extschema@._own('_native') IS NULL THEN
        PERFORM @extschema@._bind(@extschema@._own('ratings'), 'user_id', 'item_id', 'rating', NULL, 'pg_catalog');
    END IF;
END
$$;
