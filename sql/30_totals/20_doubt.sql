-- What makes model.live false: each way in which the source can change unseen leaves a trace in the catalogs.

CREATE OR REPLACE FUNCTION @extschema@._obstacle(source regclass)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class AS c WHERE oid = source);
BEGIN
    RETURN CASE
        WHEN relation.relkind NOT IN ('r', 'p') THEN 'it is a view or a foreign table'
        WHEN @extschema@._is_distributed(source) THEN 'it is distributed'
        WHEN relation.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = source)
            THEN 'other tables inherit from it'
        WHEN EXISTS (
            SELECT FROM @extschema@._family(source) AS member JOIN pg_class ON oid = member
            WHERE relkind = 'f' OR relpersistence = 'u'
        ) THEN 'it is unlogged, or has an unlogged or foreign partition'
    END;
END
$$;

COMMENT ON FUNCTION @extschema@._obstacle IS 'Why triggers on a table would not see all that happens to its rows.';

CREATE OR REPLACE FUNCTION @extschema@._is_subscribed(source regclass)
RETURNS boolean
LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_subscription_rel
    WHERE @extschema@._is_within(srrelid, source) OR @extschema@._is_within(source, srrelid)
);

COMMENT ON FUNCTION @extschema@._is_subscribed IS 'Whether logical replication writes to a table.';

CREATE OR REPLACE FUNCTION @extschema@._unarmed()
RETURNS TABLE (target regclass, name name, mode text, wanted text, is_ours_to_set boolean)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT tgrelid, tgname, tgenabled::text, wanted, pg_has_role(relowner, 'USAGE')
    FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid, LATERAL (
        SELECT CASE
            WHEN tgname = '@trigger@_copied_change' THEN 'REPLICA'
            WHEN tgname = '@trigger@_row' AND tgrelid IN (SELECT unnest((@extschema@._routes()).leaves)) THEN 'REPLICA'
            ELSE 'ALWAYS'
        END AS wanted
    ) AS modes
    WHERE starts_with(tgname, '@trigger@_') AND tgenabled::text <> left(wanted, 1)
        AND (tgenabled <> 'A' OR pg_has_role(relowner, 'USAGE')) AND (
            relnamespace = quote_ident(@schema_name@)::regnamespace AND relname <> 'ratings'
            OR tgrelid IN (SELECT @extschema@._family(@extschema@._source_table()))
        );
$$;

COMMENT ON FUNCTION @extschema@._unarmed IS
'Our triggers that are off, or that ENABLE TRIGGER has put in the ordinary mode, which replication passes by.';

CREATE OR REPLACE FUNCTION @extschema@._meaning()
RETURNS text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
    WITH RECURSIVE definitions (definition) AS (
        SELECT pg_get_expr(adbin, adrelid) COLLATE "C"
        FROM @extschema@._used_columns() AS used
        JOIN pg_attribute AS a ON a.attname = used.attname
            AND a.attrelid = ANY(ARRAY(SELECT @extschema@._family(used.attrelid)))
        JOIN pg_attrdef ON (adrelid, adnum) = (a.attrelid, a.attnum)
        WHERE used.attgenerated <> ''
        UNION
        SELECT quote_ident(f.proname) || '('
        FROM pg_rewrite AS rule
        JOIN pg_depend AS d
            ON (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, rule.oid, 'pg_proc'::regclass)
        JOIN pg_proc AS f ON f.oid = d.refobjid AND f.oid <> E'@schema_in_text@._may_read'::regproc
        WHERE rule.ev_class = @extschema@._own('_source_rows')
        UNION
        -- By name, since PostgreSQL does not know what the text of a function calls.
        SELECT coalesce(pg_get_function_sqlbody(f.oid), f.prosrc)
        FROM definitions, regexp_matches(definition, '(?:"([^"]+)"|([[:alnum:]_]+)) *[(]', 'g') AS called
        JOIN pg_proc AS f ON f.proname = coalesce(called[1], lower(called[2]))::name
        WHERE f.pronamespace <> 'pg_catalog'::regnamespace
    )
    SELECT coalesce(
        encode(sha256(convert_to(string_agg(definition, ';' ORDER BY definition COLLATE "C"), 'UTF8')), 'hex'), ''
    )
    FROM definitions;
$$;

COMMENT ON FUNCTION @extschema@._meaning IS
'A hash of what can change a rating without a write: generated columns, and the functions in them or the condition.';

CREATE OR REPLACE FUNCTION @extschema@._lasting_doubt(survey @extschema@._generation[])
RETURNS text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(
        (SELECT doubt FROM @extschema@._tally),
        (SELECT min(doubt) FROM unnest(survey)),
        'triggers cannot follow the source: ' || @extschema@._obstacle(@extschema@._source_table()),
        (SELECT 'a generated column, or a function in the condition, was redefined'
            FROM @extschema@._tally WHERE meaning <> @extschema@._meaning())
    )
    WHERE @extschema@._is_watched();
$$;

COMMENT ON FUNCTION @extschema@._lasting_doubt IS 'A doubt that must be kept until refresh, since its trace may go.';

CREATE OR REPLACE FUNCTION @extschema@._doubt()
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    source regclass := @extschema@._source_table();
BEGIN
    IF @extschema@._is_events() THEN
        RETURN 'events are counted at each refresh';
    ELSIF NOT @extschema@._is_watched() THEN
        RETURN 'it was attached with live => false';
    END IF;
    PERFORM @extschema@._lock_partitions() WHERE pg_partition_root(source) IS NOT NULL;
    RETURN coalesce(
        (
            SELECT CASE
                WHEN mode = 'D' THEN format('trigger %s on %s is disabled', name, target)
                WHEN mode <> 'O' OR is_ours_to_set THEN format('triggers were disabled or switched on %s', target)
            END
            FROM @extschema@._unarmed() ORDER BY 1 LIMIT 1
        ),
        (SELECT 'a trigger was dropped' FROM @extschema@._missing_triggers() WHERE is_needed LIMIT 1),
        (
            SELECT format('%s has become a partition or a child, and writes through its parent go unseen', source)
            FROM pg_inherits JOIN pg_trigger ON tgrelid = inhrelid
            WHERE inhrelid = source AND tgname = '@trigger@_insert'
        ),
        @extschema@._lasting_doubt(ARRAY(SELECT s FROM @extschema@._survey() AS s))
    );
END
$$;

COMMENT ON FUNCTION @extschema@._doubt IS 'Why the totals may differ from the source until they are recounted.';

CREATE OR REPLACE FUNCTION @extschema@._blind_spot()
RETURNS text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format(
        'writes under session_replication_role = replica go unseen until the owner of %1$s runs: '
            'ALTER TABLE %1$s ENABLE ALWAYS TRIGGER %2$I;', target, name
    )
    FROM @extschema@._unarmed() WHERE name = '@trigger@_row' AND mode = 'O' AND NOT is_ours_to_set
    ORDER BY target <> @extschema@._source_table(), target LIMIT 1;
$$;

COMMENT ON FUNCTION @extschema@._blind_spot IS
'Why the totals may differ even after a recount. Such writes leave no trace, and only a table''s owner can stop that.';

CREATE OR REPLACE FUNCTION @extschema@._doubt_after_upgrade()
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN 'it has not been counted since the upgrade';

COMMENT ON FUNCTION @extschema@._doubt_after_upgrade IS 'The doubt that an upgrade leaves on a large source.';
