CREATE OR REPLACE FUNCTION @extschema@._own(relation name)
RETURNS regclass
LANGUAGE sql STABLE PARALLEL SAFE
-- Unlike format(), these are worked out when a query is planned.
RETURN to_regclass(quote_ident(@schema_name@) || '.' || quote_ident(relation));

COMMENT ON FUNCTION @extschema@._own IS 'Finds a table or view in this schema.';

CREATE OR REPLACE FUNCTION @extschema@._home()
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- It cannot change while a plan is kept, so it is worked out when one is made.
RETURN to_hex(hashtext(concat_ws(' ', (pg_control_system()).system_identifier, @extschema@._own('_pending')::oid)));

COMMENT ON FUNCTION @extschema@._home IS
'Tells this database from one that it was restored or upgraded from, whose oids and files mean nothing here.';

CREATE OR REPLACE FUNCTION @extschema@._citus_propagation(wanted text)
RETURNS text
LANGUAGE sql
RETURN (
    SELECT previous FROM current_setting('citus.enable_ddl_propagation', TRUE) AS previous
    WHERE CASE WHEN previous IS NOT NULL THEN set_config('citus.enable_ddl_propagation', wanted, TRUE) <> '' END
);

COMMENT ON FUNCTION @extschema@._citus_propagation IS
'Sets whether Citus copies new objects to its workers, where ours have no place, and returns what was set before.';

CREATE OR REPLACE FUNCTION @extschema@._is_read_committed()
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('transaction_isolation') IN ('read committed', 'read uncommitted');

COMMENT ON FUNCTION @extschema@._is_read_committed IS 'Whether each statement gets a new snapshot.';

CREATE OR REPLACE FUNCTION @extschema@._is_replica()
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('session_replication_role') = 'replica';

COMMENT ON FUNCTION @extschema@._is_replica IS 'Whether this session passes ordinary triggers by, as replication does.';

CREATE OR REPLACE FUNCTION @extschema@._seed()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$ INSERT INTO @extschema@._settings DEFAULT VALUES ON CONFLICT DO NOTHING; $$;

COMMENT ON FUNCTION @extschema@._seed IS 'Adds the row of settings, if there is none yet.';

CREATE OR REPLACE FUNCTION @extschema@._afresh(shape anyelement, call text)
RETURNS SETOF anyelement
LANGUAGE plpgsql VOLATILE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT @extschema@._is_read_committed() THEN
        RAISE EXCEPTION 'the source was truncated, rewritten or attached after this transaction took its snapshot'
            USING ERRCODE = 'serialization_failure', HINT = 'The transaction will succeed if retried.';
    END IF;
    RETURN QUERY EXECUTE $q$SELECT * FROM @extschema@.$q$ || call;
END
$$;

COMMENT ON FUNCTION @extschema@._afresh IS
'Calls one of our functions under a new snapshot, for a query that has waited behind a change to the source.';

CREATE OR REPLACE FUNCTION @extschema@._noted(name text)
RETURNS bigint
LANGUAGE sql
RETURN nullif(current_setting('@setting@_' || name, TRUE), '')::bigint;

COMMENT ON FUNCTION @extschema@._noted IS 'A number that this transaction has noted, or NULL.';

CREATE OR REPLACE FUNCTION @extschema@._note(name text, value bigint)
RETURNS bigint
LANGUAGE sql
RETURN nullif(set_config('@setting@_' || name, value::text, TRUE), '')::bigint;

COMMENT ON FUNCTION @extschema@._note IS 'Keeps a number until this transaction ends or rolls back, and returns it.';
