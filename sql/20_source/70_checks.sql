-- What attach refuses, and why.

CREATE OR REPLACE FUNCTION @extschema@._check_readable(source regclass, privileges text, way_back text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class AS c WHERE oid = source);
BEGIN
    IF relation.relkind NOT IN ('r', 'p', 'v', 'm', 'f') OR relation.relpersistence = 't'
        OR source IN (SELECT objid FROM @extschema@._contents WHERE ours AND classid = 'pg_class'::regclass)
    THEN
        RAISE EXCEPTION '% is not a lasting table or view of the application', source
            USING ERRCODE = 'wrong_object_type',
                  HINT = format('To go back to the recommender''s own table, call %s().', way_back);
    ELSIF NOT has_table_privilege(source, 'SELECT') OR NOT has_schema_privilege(relation.relnamespace, 'USAGE') THEN
        RAISE EXCEPTION 'role %, which owns the recommender, may not read %', current_user, source
            USING ERRCODE = 'insufficient_privilege', HINT = format(
                'GRANT USAGE ON SCHEMA %s TO %3$I; GRANT %4$s ON %2$s TO %3$I;',
                relation.relnamespace::regnamespace, source, current_user, privileges
            );
    ELSIF row_security_active(source) THEN
        RAISE EXCEPTION 'row-level security hides rows of % from role %, which owns the recommender',
            source, current_user
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Install as the table''s owner (without FORCE ROW LEVEL SECURITY), or as a BYPASSRLS role.';
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._check_readable IS
'Refuses what is not the application''s, or that we cannot read whole.';

CREATE OR REPLACE FUNCTION @extschema@._check_id(source regclass, side text, column_name name, wanted text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    found record := @extschema@._column_kind(source, column_name);
BEGIN
    IF found.kind <> wanted THEN
        RAISE EXCEPTION 'column "%" of % is of type %, but this recommender has % % ids',
            column_name, source, found.declared, wanted, side
            USING ERRCODE = 'datatype_mismatch', HINT = CASE
                WHEN found.kind IN ('bigint', 'text', 'uuid') THEN format(
                    'Uninstall it first, or install into another schema with %s as the %s id type. '
                    || 'Or attach a view that casts it to %s.', found.kind, side, wanted
                )
                ELSE 'Attach a view that casts it to text, bigint or uuid. For ratings, that takes live => false.'
            END;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._check_id IS 'Refuses a column of another type than our ids.';

CREATE OR REPLACE FUNCTION @extschema@._check_source(source regclass, columns @extschema@._columns)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    found record;
BEGIN
    PERFORM @extschema@._check_readable(source, 'SELECT, TRIGGER', way_back => 'detach');
    IF columns.rating_column IS NOT NULL AND columns.weight_column IS NOT NULL THEN
        RAISE EXCEPTION 'a weight is for events, which have no rating column'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Name one of the two.';
    ELSIF (SELECT count(DISTINCT value) < count(value) FROM jsonb_each_text(to_jsonb(columns))) THEN
        RAISE EXCEPTION 'the user, item, time and rating or weight must be different columns'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;

    PERFORM @extschema@._check_id(source, 'user', columns.user_column, '@user_id@');
    PERFORM @extschema@._check_id(source, 'item', columns.item_column, '@item_id@');
    FOR found IN
        SELECT * FROM (
            SELECT * FROM (VALUES
                ('rating', columns.rating_column, '{bigint, fraction}'::text[], 'a number'),
                ('weight', columns.weight_column, '{bigint, fraction}', 'a number'),
                ('time', columns.time_column, '{time}', 'a timestamptz, timestamp or date')
            ) AS parts (part, name, kinds, wanted) WHERE name IS NOT NULL OFFSET 0
        ) AS given, @extschema@._column_kind(source, name)
        WHERE kind <> ALL(kinds)
    LOOP
        RAISE EXCEPTION 'column "%" of % is of type %, not %', found.name, source, found.declared, found.wanted
            USING ERRCODE = 'datatype_mismatch',
                  HINT = format('Name the column that holds the %s, or attach a view that converts it.', found.part);
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._check_source IS 'Refuses a source that we cannot read whole, as ids and numbers.';

CREATE OR REPLACE FUNCTION @extschema@._check_live(source regclass, columns name[], condition text, path text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class AS c WHERE oid = source);
    obstacle text;
    qualified text := source::text;
BEGIN
    obstacle := coalesce(@extschema@._obstacle(source), CASE
        WHEN EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = source AND attgenerated = 'v'
                AND (attname = ANY(columns) OR strpos(condition, attname) > 0)
        ) THEN 'they do not see virtual generated columns'
        WHEN NOT has_table_privilege(source, 'TRIGGER')
            THEN format('role %I lacks the TRIGGER privilege on it', current_user)
        WHEN NOT pg_has_role(relation.relowner, 'USAGE')
            AND @extschema@._is_subscribed(source)
            THEN format('it is fed by replication, and role %I does not own it', current_user)
    END);
    IF obstacle IS NOT NULL THEN
        RAISE EXCEPTION 'triggers cannot follow %: %', source, obstacle
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Attach it with live => false (live=False in Python, --no-live), and schedule refresh().';
    END IF;

    -- Triggers see only a row's own changes. A partial index asks the same of its condition, so try one.
    IF condition IS NOT NULL THEN
        EXECUTE format($q$CREATE TABLE @extschema@._probe (LIKE %s)$q$, source);
        PERFORM set_config('search_path', path, true);
        BEGIN
            EXECUTE format(
                $q$CREATE INDEX ON @extschema@._probe ((1)) WHERE (%s)$q$,
                replace(replace(condition, qualified || '.', ''), quote_ident(relation.relname) || '.', '') || chr(10)
            );
        EXCEPTION WHEN invalid_object_definition OR feature_not_supported THEN
            RAISE EXCEPTION 'the condition can change without a write to its row'
                USING ERRCODE = 'invalid_parameter_value',
                      HINT = 'Use only the row''s columns and immutable functions, or attach with live => false.';
        END;
        DROP TABLE @extschema@._probe;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._check_live IS 'Refuses a source or condition that can change unseen by triggers.';

CREATE OR REPLACE FUNCTION @extschema@._try_condition(source regclass, condition text, path text)
RETURNS void
LANGUAGE plpgsql STRICT
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    propagation text := @extschema@._citus_propagation('off');
    probe text := format(
        $q$CREATE VIEW @extschema@._probe AS SELECT 1 AS one FROM %s AS %I WHERE (%s)$q$,
        source, (SELECT relname FROM pg_class WHERE oid = source), condition || chr(10)
    );
BEGIN
    -- It is read under the caller's search_path and run under ours, as it will be.
    PERFORM set_config('search_path', path, true);
    EXECUTE probe;
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);
    EXECUTE $q$SELECT count(*) FROM @extschema@._probe$q$;
    DROP VIEW @extschema@._probe;
    PERFORM @extschema@._citus_propagation(propagation);
END
$$;

COMMENT ON FUNCTION @extschema@._try_condition IS
'Runs a condition on every row, so that an error comes before anything has changed or any writer waits.';

CREATE OR REPLACE FUNCTION @extschema@._missing_index(
    source regclass, column_name name, condition text, method text DEFAULT NULL
)
RETURNS text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(
        'CREATE INDEX %sON %s %s(%I)',
        CASE WHEN relkind <> 'p' THEN 'CONCURRENTLY ' END, source, 'USING ' || method || ' ', column_name
    )
    FROM pg_class
    WHERE oid = source AND relkind IN ('r', 'p', 'm') AND NOT EXISTS (
        SELECT FROM pg_index AS i
        JOIN pg_attribute AS a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
        WHERE i.indrelid = source AND a.attname = column_name AND i.indisvalid
            AND (i.indpred IS NULL OR condition IS NOT NULL)
    );
$$;

COMMENT ON FUNCTION @extschema@._missing_index IS
'The statement that indexes a column, unless an index starts with it or a view can have none.';

CREATE OR REPLACE FUNCTION @extschema@._advise(source regclass, columns @extschema@._columns, condition text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    index text := @extschema@._missing_index(source, columns.user_column, condition);
    blind_spot text := @extschema@._blind_spot();
BEGIN
    IF index IS NOT NULL THEN
        RAISE WARNING 'no index on % starts with the user, so each list reads the whole table. Run: % INCLUDE (%);',
            source, index, concat_ws(
                ', ', quote_ident(columns.item_column), quote_ident(columns.rating_column),
                quote_ident(columns.weight_column), quote_ident(columns.time_column)
            );
    END IF;
    IF blind_spot IS NOT NULL THEN
        RAISE WARNING 'model.live is false, since %', blind_spot;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._advise IS 'Names the statements that only the application should run.';
