-- Only generated objects know the source of the ratings. PostgreSQL stores them parsed, so they follow renames,
-- survive a restore, and need nothing from an upgrade:
--
--   _source_table()      which table it is
--   view _native         its rows that count, with the user id as the source has it, so that its index is used
--   view _source         the same with our types, for public views to depend on
--   _rating_of(...)      the item and rating, if they count, given the values of the columns in use
--   _columns_in_use()    a query of those columns, kept for what it tells of their current names
--
-- A parsed function of the whole row would be simpler, but PostgreSQL then refuses most ALTER TABLE commands.
-- So the two that give triggers a plan to keep are text, and are written again after a rename:
--
--   _rating_in(row)      _rating_of, with the columns taken from a row by name
--   _unrenamed()         the source, as long as those names hold

CREATE OR REPLACE FUNCTION @extschema@._is_bound()
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
-- DROP ... CASCADE can take the view. Restoring with --clean over another attachment leaves two of the function.
RETURN @extschema@._own('_native') IS NOT NULL AND to_regproc(quote_ident(@schema_name@) || '._rating_in') IS NOT NULL;

COMMENT ON FUNCTION @extschema@._is_bound IS 'Whether the generated objects are whole.';

CREATE OR REPLACE FUNCTION @extschema@._rating_call()
RETURNS text
LANGUAGE sql STABLE
-- Unlike a query of the catalogs, this sees the latest names even from an old snapshot.
RETURN '@extschema@._rating_of' || substring(
    pg_get_function_sqlbody(to_regproc(format('%I._columns_in_use', @schema_name@))),
    'ROW(\(.*\)) IS NULL\) AS "?end_of_columns'
);

COMMENT ON FUNCTION @extschema@._rating_call IS 'The text of a call of _rating_of on a row called "written".';

CREATE OR REPLACE FUNCTION @extschema@._follow_names()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    propagation text := @extschema@._citus_propagation('off');
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION @extschema@._rating_in(written %s) RETURNS SETOF @extschema@._rating
         LANGUAGE sql STABLE AS %L',
        @extschema@._source_table(), 'SELECT * FROM ' || @extschema@._rating_call()
    );
    -- Being IMMUTABLE, it is run when a plan is made, and costs nothing after. The plan then holds the table as a
    -- constant, so any change to the table discards the plan, and it is asked again.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION @extschema@._unrenamed() RETURNS regclass LANGUAGE sql IMMUTABLE
         RETURN CASE WHEN @extschema@._rating_call() = %L THEN @extschema@._source_table() END',
        @extschema@._rating_call()
    );
    PERFORM @extschema@._citus_propagation(propagation);
END
$$;

COMMENT ON FUNCTION @extschema@._follow_names IS 'Writes the two functions that hold column names as text.';

CREATE OR REPLACE FUNCTION @extschema@._bind(
    source regclass, user_column name, item_column name, rating_column name, condition text, path text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    qualified text := source::text;
    alias name := (SELECT relname FROM pg_class WHERE oid = source);
    outputs text := format(
        '%I::@item_id@ @collated@ AS item_id, %I::double precision AS rating', item_column, rating_column
    );
    -- The range also leaves out NaN and the infinities. The line break ends a comment in the condition.
    counts text := format(E'%I BETWEEN -1e100 AND 1e100 AND (%s\n)', rating_column, coalesce(condition, 'true'));
    used record;
    generated record;
BEGIN
    CREATE OR REPLACE VIEW @extschema@._source AS
    SELECT NULL::@user_id@ AS user_id, NULL::@item_id@ AS item_id, NULL::double precision AS rating WHERE false;
    DROP VIEW IF EXISTS @extschema@._native;
    FOR generated IN
        SELECT f.oid::regprocedure AS signature FROM pg_proc AS f JOIN pg_namespace AS s ON s.oid = f.pronamespace
        WHERE s.nspname = @schema_name@ AND f.proname IN ('_rating_in', '_rating_of')
    LOOP
        EXECUTE format('DROP FUNCTION %s', generated.signature);
    END LOOP;

    -- The condition means what it would to the caller.
    PERFORM set_config('search_path', path, true);
    EXECUTE format(
        'CREATE VIEW @extschema@._native AS SELECT %I AS user_id, %s FROM %s AS %I WHERE %s',
        user_column, outputs, qualified, alias, counts
    );
    SELECT
        string_agg(type, ', ' ORDER BY place) AS types,
        string_agg(format('written.%I', name), ', ' ORDER BY place) AS columns,
        string_agg(format('$%s%s AS %I', place, ' COLLATE ' || collated, name), ', ' ORDER BY place) AS named,
        bool_or(name = user_column AND type IN ('integer', 'smallint')) AS is_narrow
    INTO used
    FROM (
        SELECT attname AS name, atttypid::regtype::text AS type, nullif(attcollation, 0)::regcollation AS collated,
            row_number() OVER (ORDER BY attnum) AS place
        FROM pg_attribute
        WHERE attrelid = source AND attnum IN (
            SELECT d.refobjsubid FROM pg_rewrite AS rule
            JOIN pg_depend AS d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule.oid AND d.refobjid = source
            WHERE rule.ev_class = @extschema@._own('_native')
        )
    ) AS columns;
    EXECUTE format(
        'CREATE FUNCTION @extschema@._rating_of(%s) RETURNS SETOF @extschema@._rating LANGUAGE sql STABLE
         BEGIN ATOMIC SELECT %s FROM (SELECT %s) AS %I WHERE %s; END',
        used.types, outputs, used.named, alias, counts
    );
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);

    -- Told that an integer equals its own cast, the planner can carry a bigint condition through to the index.
    EXECUTE format(
        'CREATE OR REPLACE VIEW @extschema@._source AS
         SELECT user_id::@user_id@ @user_collated@ AS user_id, item_id, rating FROM @extschema@._native WHERE %s',
        CASE WHEN used.is_narrow THEN 'user_id = user_id::bigint' ELSE 'user_id IS NOT NULL' END
    );
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION @extschema@._source_table() RETURNS regclass LANGUAGE sql STABLE PARALLEL SAFE
         RETURN %L::regclass',
        qualified
    );
    -- With a second table in FROM, every version prints the columns qualified.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION @extschema@._columns_in_use() RETURNS boolean LANGUAGE sql STABLE
         BEGIN ATOMIC SELECT ROW(%s) IS NULL AS end_of_columns FROM %s AS written, (SELECT) AS other; END',
        used.columns, qualified
    );
    PERFORM @extschema@._follow_names();

    FOR generated IN
        SELECT * FROM (VALUES
            ('VIEW', '_native'), ('VIEW', '_source'), ('FUNCTION', '_source_table'), ('FUNCTION', '_rating_of'),
            ('FUNCTION', '_columns_in_use'), ('FUNCTION', '_rating_in'), ('FUNCTION', '_unrenamed')
        ) AS objects (kind, name)
    LOOP
        EXECUTE format(
            'REVOKE ALL ON %1$s @extschema@.%3$s FROM PUBLIC;
             COMMENT ON %2$s @extschema@.%3$s IS ''Generated by _bind for the current source.''',
            replace(generated.kind, 'VIEW', 'TABLE'), generated.kind, generated.name
        );
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._bind IS 'Generates the objects that know the source.';

DO $$
BEGIN
    IF NOT @extschema@._is_bound() THEN
        IF to_regproc(format('%I._track', @schema_name@)) IS NOT NULL THEN
            DROP FUNCTION @extschema@._track CASCADE;  -- and so its triggers, on whatever table
        END IF;
        PERFORM @extschema@._bind(@extschema@._own('ratings'), 'user_id', 'item_id', 'rating', NULL, 'pg_catalog');
    END IF;
END
$$;

CREATE OR REPLACE VIEW @extschema@._attachment AS
SELECT
    @extschema@._source_table() AS source,
    count(*) > 0 AS live
FROM pg_catalog.pg_trigger
WHERE tgrelid = @extschema@._source_table() AND tgname = '@trigger@_row';

COMMENT ON VIEW @extschema@._attachment IS 'One row: the source, and whether triggers follow it.';
