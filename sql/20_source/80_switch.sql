CREATE OR REPLACE FUNCTION @extschema@._forget(learned boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._hold_totals();
    DELETE FROM @extschema@._pending;
    UPDATE @extschema@._parts SET key = NULL, leaf = NULL;
    UPDATE @extschema@._tally SET uncounted = true, binding = NULL, meaning = NULL;
    IF learned THEN
        PERFORM @extschema@._store_fit(NULL, NULL, '{}', '{}') FROM @extschema@._least_squares;
        PERFORM @extschema@._drop_links();
        DELETE FROM @extschema@._trends;
        DELETE FROM @extschema@._runs;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._forget IS
'Voids what was counted from the previous source and, if asked, learned from it.';

CREATE OR REPLACE FUNCTION @extschema@._switch_source(
    source regclass, columns @extschema@._columns, condition text, live boolean, path text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    previous regclass := @extschema@._source_table();
    -- What was learned from ratings does not fit events, nor the reverse.
    is_new boolean := source <> previous OR @extschema@._is_events() <> (columns.rating_column IS NULL);
    older oid[] := ARRAY(SELECT objid FROM @extschema@._contents);
    propagation text := @extschema@._citus_propagation('off');
BEGIN
    PERFORM @extschema@._patiently(
        ARRAY[
            $q$SELECT @extschema@._take_turn('a change of source')$q$,
            format(
                $q$SELECT @extschema@._bind(%L, %L, %L, %L, %L, %L)$q$,
                source, (SELECT relname FROM pg_class WHERE oid = source), columns, condition, live, path
            ),
            $q$SELECT @extschema@._unwatch()$q$,
            $q$SELECT @extschema@._guard_ratings()$q$,
            $q$SELECT @extschema@._watch()$q$,
            $q$SELECT @extschema@._apply_policies()$q$,
            format($q$SELECT @extschema@._forget(learned => %L)$q$, is_new)
        ],
        '1 minute', ARRAY(
            SELECT oid::regclass FROM pg_class
            WHERE oid IN (source, previous) OR relispartition AND pg_partition_root(oid) IN (source, previous)
        )
    );
    PERFORM @extschema@._close_up(older);
    PERFORM @extschema@._citus_propagation(propagation);
END
$$;

COMMENT ON FUNCTION @extschema@._switch_source IS 'Moves the views and triggers to a source. refresh must follow.';

CREATE OR REPLACE FUNCTION @extschema@._safe_path(schemas name[])
RETURNS text
LANGUAGE sql STABLE
RETURN array_to_string(array(SELECT quote_ident(s) FROM unnest('{pg_catalog}' || schemas || '{pg_temp}') AS s), ', ');

COMMENT ON FUNCTION @extschema@._safe_path IS
'The caller''s search_path, in which nothing can stand in for a built-in name.';

CREATE OR REPLACE FUNCTION @extschema@._begin_attach(
    source regclass, columns @extschema@._columns, condition text, live boolean, caller_path name[]
)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    path text := @extschema@._safe_path(caller_path);
BEGIN
    IF num_nulls(source, columns.user_column, columns.item_column, live) > 0 THEN
        RAISE EXCEPTION 'of the arguments of attach, source, user_column, item_column and live may not be NULL'
            USING ERRCODE = 'null_value_not_allowed';
    END IF;
    live := live AND columns.rating_column IS NOT NULL;  -- events get no triggers
    PERFORM @extschema@._require_bound(), @extschema@._check_caller();
    -- Rolled back, so that no lock of these checks is held while others are awaited.
    BEGIN
        PERFORM @extschema@._take_turn('attach');
        PERFORM @extschema@._check_source(source, columns);
        PERFORM @extschema@._patiently(ARRAY[format('SELECT FROM %s LIMIT 0', source)], '1 minute');
        IF live THEN
            PERFORM @extschema@._check_live(source, ARRAY[columns.item_column, columns.rating_column], condition, path);
        END IF;
        PERFORM @extschema@._try_condition(source, condition, path);
        RAISE SQLSTATE 'BP001';
    EXCEPTION WHEN SQLSTATE 'BP001' THEN
        NULL;
    END;
    PERFORM @extschema@._switch_source(source, columns, condition, live, path);
    PERFORM @extschema@._advise(source, columns, condition);
END
$$;

COMMENT ON FUNCTION @extschema@._begin_attach IS 'begin_attach, as the owner of the recommender.';

CREATE OR REPLACE FUNCTION @extschema@._switch_to_own(is_events boolean)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own regclass := @extschema@._own(CASE WHEN is_events THEN 'events' ELSE 'ratings' END);
    columns @extschema@._columns := @extschema@._own_columns();
BEGIN
    IF @extschema@._source_table() = own THEN
        RETURN false;
    ELSIF is_events THEN
        columns := ('user_id'::name, 'item_id'::name, NULL::name, 'happened_at'::name, 'weight'::name);
    END IF;
    PERFORM @extschema@._switch_source(own, columns, NULL, NOT is_events, 'pg_catalog, pg_temp');
    RETURN true;
END
$$;

COMMENT ON FUNCTION @extschema@._switch_to_own IS 'Makes ratings or events the source, and returns whether it was not.';
