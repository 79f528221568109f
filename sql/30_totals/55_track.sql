-- The functions behind the triggers on the source. 20_source/40_routes.sql says which of them counts which write.

CREATE OR REPLACE FUNCTION @extschema@._many_rows()
RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN 21;

COMMENT ON FUNCTION @extschema@._many_rows IS
'From so many rows on, a statement''s changes are summed by item before they are logged.';

CREATE OR REPLACE FUNCTION @extschema@._track_statement()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unrenamed regclass;
    binding regclass;
    added @extschema@._leaf_rating[];
    removed @extschema@._leaf_rating[];
    n_done bigint;
    n_written bigint;
BEGIN
    -- The commonest write of all, a few new rows, gets by with one statement. Of many, it does the first few.
    -- Compared with a variable, the two tables stay in the plan, which must go when either changes.
    IF TG_OP = 'INSERT' AND TG_RELID = @extschema@._unrenamed() AND TG_RELID <> @extschema@._binding()
        AND NOT @extschema@._has_condition() AND NOT @extschema@._is_replica()
    THEN
        INSERT INTO @extschema@._pending (key, n, item_id, rating)
        SELECT r.key, 1, r.item_id, r.rating FROM new_rows, @extschema@._rating_in(new_rows.*) AS r
        WHERE r.leaf IS NOT NULL LIMIT @extschema@._many_rows();
        GET DIAGNOSTICS n_done = ROW_COUNT;
        IF @extschema@._is_turn_to_fold(n_done) THEN
            PERFORM @extschema@._fold_later();
        END IF;
        IF n_done < @extschema@._many_rows() THEN
            RETURN NULL;
        END IF;
    END IF;
    unrenamed := @extschema@._unrenamed();
    binding := @extschema@._binding();
    IF binding IS NULL THEN
        RETURN NULL;  -- queries say so, and writes must go on
    ELSIF @extschema@._is_replica() THEN
        -- The row trigger has counted these.
        PERFORM @extschema@._fold_later(is_statement_over => true) WHERE @extschema@._is_turn_to_fold(0);
        RETURN NULL;
    ELSIF TG_RELID <> @extschema@._source_table() THEN
        IF NOT @extschema@._is_within(TG_RELID, @extschema@._source_table())
            OR unrenamed IS NOT NULL AND (TG_RELID = ANY(@extschema@._routed())) IS NOT true
        THEN
            RETURN NULL;  -- a partition keeps its triggers when it is detached
        END IF;
    ELSIF TG_OP <> 'INSERT' AND pg_relation_filenode(TG_RELID) IS NOT NULL THEN
        IF EXISTS (SELECT FROM pg_inherits WHERE inhparent = TG_RELID) THEN
            PERFORM @extschema@._append_doubt();  -- the rows of its children are among its own
        END IF;
    END IF;

    BEGIN
        -- A few rows go through plans that are kept. Just after a rename or a restore, none of those fits.
        IF unrenamed IS NOT NULL AND TG_OP <> 'DELETE' THEN
            added := ARRAY(
                SELECT r.*::@extschema@._leaf_rating FROM new_rows, @extschema@._rating_in(new_rows.*) AS r
                LIMIT @extschema@._many_rows()
            );
        END IF;
        IF unrenamed IS NOT NULL AND TG_OP <> 'INSERT' THEN
            removed := ARRAY(
                SELECT r.*::@extschema@._leaf_rating FROM old_rows, @extschema@._rating_in(old_rows.*) AS r
                LIMIT @extschema@._many_rows()
            );
        END IF;
        IF unrenamed IS NULL OR greatest(cardinality(added), cardinality(removed)) >= @extschema@._many_rows() THEN
            DECLARE
                settings constant jsonb := '{"jit": "off", "enable_sort": "off", "work_mem": "64MB"}';
                theirs jsonb := (
                    SELECT jsonb_object_agg(name, current_setting(name)) FROM jsonb_object_keys(settings) AS name
                );
            BEGIN
                -- Not as SET clauses, which every small write would pay for.
                PERFORM set_config(key, value, true) FROM jsonb_each_text(settings);
                EXECUTE @extschema@._append_query(@extschema@._rows_query(
                    CASE WHEN TG_OP <> 'DELETE' THEN 'new_rows' END, CASE WHEN TG_OP <> 'INSERT' THEN 'old_rows' END,
                    CASE WHEN unrenamed IS NULL THEN (@extschema@._routes(@extschema@._written_tables())).choice END,
                    n_done
                )) INTO n_written;
                PERFORM set_config(key, value, true) FROM jsonb_each_text(theirs);
            END;
        END IF;
    EXCEPTION WHEN OTHERS THEN  -- the condition fails on some row
        PERFORM @extschema@._append_doubt();
        RETURN NULL;
    END;

    IF n_written IS NULL THEN
        PERFORM @extschema@._append(added, removed);
    ELSIF @extschema@._is_turn_to_fold(n_written) THEN
        PERFORM @extschema@._fold_later();
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_statement IS 'Appends what a statement wrote to the routed tables.';

CREATE OR REPLACE FUNCTION @extschema@._track_row()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unrenamed regclass := @extschema@._unrenamed();
    binding regclass := @extschema@._binding();
    added @extschema@._leaf_rating[];
    removed @extschema@._leaf_rating[];
BEGIN
    IF binding IS NULL THEN
        RETURN NULL;  -- queries say so, and writes must go on
    ELSIF unrenamed IS NOT NULL THEN
        IF TG_RELID = ANY(@extschema@._routed()) AND NOT @extschema@._is_replica() THEN
            RETURN NULL;
        ELSIF TG_OP = 'INSERT' AND NOT @extschema@._has_condition() THEN
            INSERT INTO @extschema@._pending (key, n, item_id, rating)
            SELECT @extschema@._key(TG_RELID), 1, item_id, rating FROM @extschema@._rating_in(NEW);
            IF @extschema@._is_turn_to_fold(1) THEN
                PERFORM @extschema@._fold_later();
            END IF;
            RETURN NULL;
        END IF;
    ELSIF NOT @extschema@._is_replica() AND TG_RELID = ANY((@extschema@._routes(ARRAY[TG_RELID])).leaves) THEN
        RETURN NULL;
    END IF;

    BEGIN
        IF unrenamed IS NULL THEN
            EXECUTE format(
                $q$SELECT
                    ARRAY(SELECT (NULL, $3, r.item_id, r.rating)::@extschema@._leaf_rating
                        FROM (SELECT ($1).*) AS written, %1$s AS r WHERE $4 <> 'DELETE'),
                    ARRAY(SELECT (NULL, $3, r.item_id, r.rating)::@extschema@._leaf_rating
                        FROM (SELECT ($2).*) AS written, %1$s AS r WHERE $4 <> 'INSERT')$q$,
                @extschema@._rating_call()
            ) INTO added, removed USING NEW, OLD, @extschema@._key(TG_RELID), TG_OP;
        ELSE
            SELECT
                ARRAY(SELECT (NULL, @extschema@._key(TG_RELID), r.item_id, r.rating)::@extschema@._leaf_rating
                    FROM @extschema@._rating_in(NEW) AS r WHERE TG_OP <> 'DELETE'),
                ARRAY(SELECT (NULL, @extschema@._key(TG_RELID), r.item_id, r.rating)::@extschema@._leaf_rating
                    FROM @extschema@._rating_in(OLD) AS r WHERE TG_OP <> 'INSERT')
            INTO added, removed;
        END IF;
    EXCEPTION WHEN OTHERS THEN  -- the condition fails on this row
        PERFORM @extschema@._append_doubt();
        RETURN NULL;
    END;
    PERFORM @extschema@._append(added, removed);
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_row IS 'Appends the change of a row that no statement trigger counts.';

CREATE OR REPLACE FUNCTION @extschema@._track_truncate()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    leaves oid[];
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RETURN NULL;
    ELSIF NOT @extschema@._is_within(TG_RELID, @extschema@._source_table()) THEN
        RETURN NULL;  -- a partition keeps its triggers when it is detached
    END IF;
    leaves := ARRAY(SELECT @extschema@._family(TG_RELID));
    -- A new file tells readers all. But one that this transaction made is emptied in place, and keeps its key.
    EXECUTE @extschema@._append_query($q$
        SELECT key, item_id, -n, -total, NULL::double precision, NULL::double precision
        FROM (
            SELECT key, (unnest(changes)).* FROM @extschema@._waiting(NULL, ARRAY[pg_current_xact_id()])
            WHERE key = ANY($1)
            UNION ALL
            SELECT key, item_id, n, total FROM @extschema@._parts, LATERAL (
                SELECT * FROM @extschema@._part_counts() WHERE part = id OFFSET 0
            ) AS stored
            WHERE key = ANY($1)
        ) AS counted
    $q$) USING ARRAY(SELECT @extschema@._key(unnest(leaves)));
    IF current_setting('transaction_isolation') <> 'serializable' THEN
        PERFORM @extschema@._count_written(count(*)), @extschema@._fold_later() FROM @extschema@._part_totals
        WHERE part = ANY(ARRAY(SELECT id FROM @extschema@._parts WHERE leaf = ANY(leaves)));
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_truncate IS
'Has the transaction fold away the totals of a table that it emptied.';
