-- Only generated objects know the source of the ratings. PostgreSQL stores them parsed, so they follow renames and
-- survive a restore:
--
--   _source_table()      which table it is
--   _is_watched()        whether it was attached live
--   _has_condition()     whether it was attached with a condition
--   _is_events()         whether it was attached with no rating column
--   view _source_rows    its rows that count, with the user id as the source has it, so that its index is used.
--                        An event's `rating` is its weight. `moment` is in seconds since 1970, or else -Infinity
--   view _source         the ratings with our types, for public views to depend on. Of events, each pair once
--   _rating_of(...)      the item and rating, if they count, given the values of the columns in use
--   _columns_in_use()    a query of those columns, kept for what it tells of their current names
--
-- 30_names.sql and 40_routes.sql have those that hold names and oids as text, and 50_reading.sql a user's reader.

CREATE OR REPLACE FUNCTION @extschema@._is_bound()
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
-- DROP ... CASCADE can take the view. Restoring with --clean over another attachment leaves two of the function.
RETURN @extschema@._own('_source_rows') IS NOT NULL
AND to_regproc(quote_ident(@schema_name@) || '._rating_in') IS NOT NULL;

COMMENT ON FUNCTION @extschema@._is_bound IS 'Whether the generated objects are whole.';

CREATE OR REPLACE FUNCTION @extschema@._binding()
RETURNS regclass
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- Like _unrenamed, it is run when a plan is made, and the loss of the view discards that plan.
RETURN CASE WHEN @extschema@._is_bound() THEN @extschema@._own('_source_rows') END;

COMMENT ON FUNCTION @extschema@._binding IS 'A quicker _is_bound, for a function to keep in a variable.';

CREATE OR REPLACE FUNCTION @extschema@._require_bound()
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RAISE EXCEPTION 'the recommender has lost its source, to a DROP ... CASCADE or a partial restore'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `baseline-pg install`, then attach again.';
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._require_bound IS 'Raises unless the generated objects are whole.';

CREATE OR REPLACE FUNCTION @extschema@._column_kind(source regclass, column_name name, OUT declared text, OUT kind text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base regtype;
    is_exact boolean;
BEGIN
    SELECT a.atttypid, format_type(a.atttypid, a.atttypmod), coalesce(c.collisdeterministic, true)
    INTO base, declared, is_exact
    FROM pg_attribute AS a LEFT JOIN pg_collation AS c ON c.oid = a.attcollation
    WHERE a.attrelid = source AND a.attname = column_name AND a.attnum > 0;
    IF NOT FOUND THEN
        RAISE EXCEPTION '% has no column "%"', source, column_name
            USING ERRCODE = 'undefined_column', HINT = format('Its columns are: %s.', (
                SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
                WHERE attrelid = source AND attnum > 0 AND NOT attisdropped
            ));
    END IF;
    WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = base) LOOP
        base := (SELECT typbasetype FROM pg_type WHERE oid = base);
    END LOOP;
    IF NOT is_exact THEN
        declared := declared || ' with a nondeterministic collation';
    END IF;
    kind := CASE
        WHEN base = ANY('{smallint, integer, bigint}'::regtype[]) THEN 'bigint'
        WHEN base = ANY('{real, double precision, numeric}'::regtype[]) THEN 'fraction'
        WHEN base = ANY('{text, varchar}'::regtype[]) AND is_exact THEN 'text'
        WHEN base = 'uuid'::regtype THEN 'uuid'
        WHEN base = ANY('{timestamptz, timestamp, date}'::regtype[]) THEN 'time'
        ELSE 'other'
    END;
END
$$;

COMMENT ON FUNCTION @extschema@._column_kind IS 'A column''s type as declared, and as one of the kinds that we read.';

CREATE TYPE @extschema@._columns AS (
    user_column name, item_column name, rating_column name, time_column name, weight_column name
);

COMMENT ON TYPE @extschema@._columns IS 'Which column of a source plays which part. The last three may be NULL.';

CREATE OR REPLACE FUNCTION @extschema@._own_columns()
RETURNS @extschema@._columns
LANGUAGE sql IMMUTABLE
RETURN ('user_id', 'item_id', 'rating', 'rated_at', NULL)::@extschema@._columns;

COMMENT ON FUNCTION @extschema@._own_columns IS 'Those of the ratings table.';

CREATE OR REPLACE FUNCTION @extschema@._bind(
    source regclass, alias name, columns @extschema@._columns, condition text, live boolean, path text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    qualified text := source::text;
    relation pg_class := (SELECT c FROM pg_class AS c WHERE oid = source);
    is_events boolean := columns.rating_column IS NULL;
    number_column name := coalesce(columns.rating_column, columns.weight_column);
    number text := CASE
        WHEN is_events THEN 'coalesce(' || concat(quote_ident(number_column) || ', ', '1)')
        ELSE quote_ident(number_column)
    END;
    is_whole boolean := number_column IS NULL
        OR (SELECT kind = 'bigint' FROM @extschema@._column_kind(source, number_column));
    -- No value may fail the cast, as one too near to zero would. The range also leaves out NaN and the infinities.
    outputs text := format('%I::@item_id@ @collated@ AS item_id, ', columns.item_column) || format(CASE
        WHEN is_whole THEN '%s::double precision AS rating'
        ELSE 'CASE WHEN %1$s >= 1e-100 OR %1$s <= -1e-100 THEN %1$s::double precision ELSE 0 END AS rating'
    END, number);
    moment text := $q$coalesce($q$
        || concat($q$pg_catalog.date_part('epoch', $q$ || quote_ident(columns.time_column) || '), ')
        || $q$'-Infinity'::double precision)$q$;
    -- The line break ends a comment in the condition.
    counts text := format(
        E'%s %s%s AND (%s\n)', number, CASE WHEN is_whole THEN 'IS NOT NULL' ELSE 'BETWEEN -1e100 AND 1e100' END,
        CASE WHEN is_events THEN
            format(' AND %s <> 0 AND (%I, %I) IS NOT NULL', number, columns.user_column, columns.item_column)
        END,
        coalesce(condition, 'true')
    );
    -- Citus sends the view's query to its workers, where we have no function.
    gate text := (
        SELECT string_agg(format(CASE
            WHEN to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN $q$@extschema@._may_read(%L)$q$
            ELSE $q$NOT (pg_has_role('pg_read_all_data', 'USAGE') AND row_security_active(%L::regclass))$q$
        END, oid::regclass), ' AND ' ORDER BY oid::regclass::text)
        FROM pg_class WHERE oid = ANY(@extschema@._tables_under(source))
    );
    used record;
    generated record;
BEGIN
    CREATE OR REPLACE VIEW @extschema@._source AS
    SELECT NULL::@user_id@ AS user_id, NULL::@item_id@ AS item_id, NULL::double precision AS rating WHERE false;
    DROP VIEW IF EXISTS @extschema@._source_rows;
    FOR generated IN
        SELECT oid::regprocedure AS signature FROM pg_proc
        WHERE pronamespace = quote_ident(@schema_name@)::regnamespace AND proname IN ('_rating_in', '_rating_of')
    LOOP
        EXECUTE format('DROP FUNCTION %s', generated.signature);
    END LOOP;
    FOR generated IN
        SELECT * FROM (VALUES
            ('_source_table', 'regclass', 'STABLE', qualified),
            ('_is_watched', 'boolean', 'IMMUTABLE', live::text),
            ('_is_events', 'boolean', 'IMMUTABLE', is_events::text),
            ('_has_condition', 'boolean', 'IMMUTABLE', (condition IS NOT NULL)::text)
        ) AS constants (name, type, volatility, value)
    LOOP
        EXECUTE format(
            $q$CREATE OR REPLACE FUNCTION @extschema@.%1$s() RETURNS %2$s LANGUAGE sql %3$s PARALLEL SAFE
            RETURN %4$L::%2$s$q$,
            generated.name, generated.type, generated.volatility, generated.value
        );
    END LOOP;

    -- The condition means what it would to the caller. Nobody can write through a view of a subquery.
    PERFORM set_config('search_path', path, true);
    EXECUTE format(
        $q$CREATE VIEW @extschema@._source_rows AS
        SELECT * FROM (SELECT %I AS user_id, %s, %s AS leaf, %s AS moment FROM %s AS %I WHERE %s) AS read_only
        WHERE %s$q$,
        columns.user_column, outputs, CASE WHEN live AND relation.relkind = 'p' THEN 'tableoid' ELSE 'NULL::oid' END,
        moment, qualified, alias, counts, gate
    );
    SELECT
        string_agg(type, ', ' ORDER BY place) AS types,
        string_agg(format('written.%I', name), ', ' ORDER BY place) AS columns,
        string_agg(format('$%s%s AS %I', place, ' COLLATE ' || collated, name), ', ' ORDER BY place) AS named,
        bool_or(name = columns.user_column AND type IN ('integer', 'smallint')) AS is_narrow
    INTO used
    FROM (
        SELECT attname AS name, atttypid::regtype::text AS type, nullif(attcollation, 0)::regcollation AS collated,
            row_number() OVER (ORDER BY attnum) AS place
        FROM @extschema@._used_columns()
    ) AS in_use;
    EXECUTE format(
        $q$CREATE FUNCTION @extschema@._rating_of(%s) RETURNS SETOF @extschema@._rating LANGUAGE sql STABLE
        BEGIN ATOMIC SELECT %s FROM (SELECT %s) AS %I WHERE %s; END$q$,
        used.types, outputs, used.named, alias, counts
    );
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);

    -- Told that an integer equals its own cast, the planner can carry a bigint condition through to the index.
    EXECUTE format(
        $q$CREATE OR REPLACE VIEW @extschema@._source AS
        SELECT %s user_id::@user_id@ @user_collated@ AS user_id, item_id, %s AS rating
        FROM @extschema@._source_rows WHERE %s$q$,
        CASE WHEN is_events THEN 'DISTINCT' END, CASE WHEN is_events THEN 'NULL::double precision' ELSE 'rating' END,
        CASE WHEN used.is_narrow THEN 'user_id = user_id::bigint' ELSE 'user_id IS NOT NULL' END
    );
    -- With a second table in FROM, every version prints the columns qualified.
    EXECUTE format(
        $q$CREATE OR REPLACE FUNCTION @extschema@._columns_in_use() RETURNS boolean LANGUAGE sql STABLE
        BEGIN ATOMIC SELECT ROW(%s) IS NULL AS end_of_columns FROM %s AS written, (SELECT) AS other; END$q$,
        used.columns, qualified
    );
    PERFORM @extschema@._follow_names('[]');
    PERFORM @extschema@._generate_reader();

    FOR generated IN
        SELECT 'VIEW' AS kind, unnest('{_source_rows, _source}'::text[]) AS name
        UNION ALL
        SELECT 'FUNCTION', unnest('{
            _source_table, _is_watched, _is_events, _has_condition, _rating_of, _columns_in_use, _rating_in,
            _unrenamed, _names_seen, _routed
        }'::text[])
    LOOP
        EXECUTE format(
            $q$COMMENT ON %s @extschema@.%s IS 'Generated by _bind for the current source.'$q$,
            generated.kind, generated.name
        );
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._bind IS 'Generates the objects that know the source.';

DO $$
DECLARE
    -- Set by a revision after which the attached table must be bound again.
    kept jsonb := nullif(current_setting('baseline_pg.source'), '');
BEGIN
    IF (kept ->> 'table')::oid <> @extschema@._own('ratings') THEN
        PERFORM @extschema@._bind(
            (kept ->> 'table')::oid, kept ->> 'alias',
            (kept #>> '{columns, 0}', kept #>> '{columns, 1}', kept #>> '{columns, 2}', NULL, NULL),
            kept ->> 'condition', (kept -> 'live')::boolean, 'pg_catalog, pg_temp'
        );
        PERFORM @extschema@._follow_names(jsonb_build_array(
            @extschema@._names() || jsonb_build_object('table', kept -> 'alias', 'columns', kept -> 'first_names')
        ));
        RETURN;
    ELSIF @extschema@._is_bound() THEN
        -- Our own table is bound again if that was done without its times.
        IF @extschema@._source_table() <> @extschema@._own('ratings')
            OR @extschema@._names() -> 'columns' ? 'rated_at'
        THEN
            PERFORM @extschema@._generate_reader();
            RETURN;
        END IF;
    END IF;
    PERFORM @extschema@._bind(
        @extschema@._own('ratings'), 'ratings', @extschema@._own_columns(), NULL, true, 'pg_catalog, pg_temp'
    );
END
$$;

CREATE OR REPLACE FUNCTION @extschema@._if_rated(figure double precision)
RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN NOT @extschema@._is_events() THEN figure END;

COMMENT ON FUNCTION @extschema@._if_rated IS
'Hides a mean, bias or estimate where the source has events. The totals count each person there as a rating of 1.';
