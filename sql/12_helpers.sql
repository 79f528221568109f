CREATE OR REPLACE FUNCTION @extschema@._own(relation name)
RETURNS regclass
LANGUAGE sql STABLE PARALLEL SAFE
-- Unlike format(), these are worked out when a query is planned.
RETURN to_regclass(quote_ident(@schema_name@) || '.' || quote_ident(relation));

COMMENT ON FUNCTION @extschema@._own IS 'Finds a table or view in this schema.';

CREATE OR REPLACE FUNCTION @extschema@._citus_propagation(wanted text)
RETURNS text
LANGUAGE sql
RETURN (
    SELECT previous FROM current_setting('citus.enable_ddl_propagation', TRUE) AS previous
    WHERE CASE WHEN previous IS NOT NULL THEN set_config('citus.enable_ddl_propagation', wanted, TRUE) <> '' END
);

COMMENT ON FUNCTION @extschema@._citus_propagation IS
'Sets whether Citus copies new objects to its workers, where ours have no place, and returns what was set before.';

CREATE OR REPLACE FUNCTION @extschema@._take_turn(action text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- With an older snapshot it would not see the work of the one before it, and would do that again.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION '% needs a READ COMMITTED transaction', action
            USING ERRCODE = 'invalid_transaction_state',
                  HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('baseline_pg maintenance ' || @schema_name@, 0));
    PERFORM @extschema@._seed();
END
$$;

COMMENT ON FUNCTION @extschema@._take_turn IS 'Waits until no other refresh, fit or change of source is under way.';

CREATE OR REPLACE FUNCTION @extschema@._seed()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    INSERT INTO @extschema@._control SELECT 1 WHERE NOT EXISTS (SELECT FROM @extschema@._control);
$$;

COMMENT ON FUNCTION @extschema@._seed IS 'Adds the control row, which a restore of the schema alone leaves out.';

DO $$ BEGIN PERFORM @extschema@._seed(); END $$;
