-- A statement trigger counts a write at a tenth of a row trigger's cost in bulk, but it fires only on the table that
-- the statement names, and does not say which partition a row went to. So it serves the "routed" tables, which have
-- statement triggers of their own and bounds that we know. The row trigger counts all the others, and replication.
-- The generated _routed() lists them: a plain source, or the first level of a partitioned one.

CREATE OR REPLACE FUNCTION @extschema@._routed_ending(leaf regclass, row_trigger oid)
RETURNS text
LANGUAGE sql IMMUTABLE
-- It is worked out with the plan, which any change to the table discards. A partition that is detached loses its
-- row trigger, and should it come back with other bounds, it gets a new one.
RETURN CASE
    WHEN row_trigger IS NULL OR pg_describe_object('pg_trigger'::regclass, row_trigger, 0) IS NOT NULL
        THEN @extschema@._key_ending(leaf)
END;

COMMENT ON FUNCTION @extschema@._routed_ending IS 'The ending of a table''s key, for as long as its route holds.';

CREATE OR REPLACE FUNCTION @extschema@._column_names(relation regclass)
RETURNS name[]
LANGUAGE sql STABLE
RETURN array(
    SELECT attname FROM pg_attribute
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
);

COMMENT ON FUNCTION @extschema@._column_names IS 'A table''s columns, in order.';

CREATE OR REPLACE FUNCTION @extschema@._written_tables()
RETURNS oid[]
LANGUAGE sql
RETURN array(
    SELECT relation FROM pg_locks
    WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
);

COMMENT ON FUNCTION @extschema@._written_tables IS 'The tables that this transaction can look at without a wait.';

CREATE OR REPLACE FUNCTION @extschema@._plain_partitions(source regclass, among oid[] DEFAULT NULL)
RETURNS SETOF oid
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid
    FROM (
        -- The default partition's bounds change with its siblings.
        SELECT oid, pg_get_partition_constraintdef(oid) AS bounds
        FROM pg_inherits JOIN pg_partitioned_table ON partrelid = inhparent JOIN pg_class ON oid = inhrelid
        WHERE inhparent = source AND oid <> partdefid AND relkind = 'r' AND (oid = ANY(among)) IS NOT false
        OFFSET 0
    ) AS partitions
    -- A transition table is read by position.
    WHERE @extschema@._column_names(oid) = @extschema@._column_names(source)
        -- Bounds are kept as text. So they may name no type or function of the user's, which could be renamed, and
        -- hold no value that a writer's settings would read in another way.
        AND regexp_replace(bounds, $q$'[^']*'$q$, '', 'g') !~ '[[:alpha:]_"][0-9]*[.]'
        AND strpos(bounds, chr(92)) = 0 AND bounds !~ '[{]|::(interval|money)';
$$;

COMMENT ON FUNCTION @extschema@._plain_partitions IS
'The partitions whose rows a statement trigger can place and read. It locks each that it looks at.';

CREATE OR REPLACE FUNCTION @extschema@._routes(
    among oid[] DEFAULT NULL, OUT leaves oid[], OUT listing text, OUT choice text
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
-- So that the bounds are read back as they are.
SET DateStyle = ISO
SET extra_float_digits = 1
AS $$
DECLARE
    source regclass := @extschema@._source_table();
BEGIN
    WITH routed AS (
        -- A plain table gets by without oids, which would make the dumps of two equal databases differ.
        SELECT
            tgrelid, CASE WHEN tgrelid = source THEN $q$@extschema@._source_table()$q$ ELSE tgrelid::text END AS leaf,
            CASE WHEN tgrelid = source THEN 'NULL' ELSE oid::text END AS row_trigger,
            CASE WHEN tgrelid = source THEN 'true' ELSE coalesce(pg_get_partition_constraintdef(tgrelid), 'true') END
                AS bounds
        FROM pg_trigger
        WHERE tgname = '@trigger@_row' AND pg_relation_filenode(tgrelid) IS NOT NULL
            AND tgrelid IN (SELECT tgrelid FROM pg_trigger WHERE tgname = '@trigger@_insert')
            AND tgrelid IN (SELECT source UNION SELECT @extschema@._plain_partitions(source, among))
        ORDER BY tgrelid DESC
    ),
    spelled AS (
        SELECT *, format('CASE WHEN %s IS NOT NULL THEN %s::oid END', ending, leaf) AS if_routed
        FROM routed, format($q$@extschema@._routed_ending(%s, %s)$q$, leaf, row_trigger) AS ending
    )
    SELECT
        coalesce(array_agg(tgrelid), '{}'), format('ARRAY[%s]::oid[]', string_agg(if_routed, ', ')),
        format(
            'CASE WHEN false THEN NULL::oid %s END, CASE WHEN false THEN NULL %s END',
            string_agg(format('WHEN %s THEN %s', bounds, if_routed), ' '),
            string_agg(format('WHEN %s THEN pg_relation_filenode(%s)::text || %s', bounds, leaf, ending), ' ')
        )
    INTO leaves, listing, choice FROM spelled;
END
$$;

COMMENT ON FUNCTION @extschema@._routes IS
'The routed tables, SQL that lists them, and SQL that picks the table and key for a row by its columns.';

CREATE OR REPLACE FUNCTION @extschema@._routable()
RETURNS SETOF regclass
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    source regclass := @extschema@._source_table();
BEGIN
    -- Each write would test every partition's bounds, and writes through a parent would go unseen.
    IF NOT @extschema@._is_watched() OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = source)
        OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = source OFFSET 32)
    THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT source WHERE pg_relation_filenode(source) IS NOT NULL
    UNION ALL
    SELECT oid::regclass FROM @extschema@._plain_partitions(source) AS leaf JOIN pg_class ON oid = leaf
    WHERE has_table_privilege(oid, 'TRIGGER') AND has_schema_privilege(relnamespace, 'USAGE');
END
$$;

COMMENT ON FUNCTION @extschema@._routable IS 'The tables of the source that statement triggers can serve.';
