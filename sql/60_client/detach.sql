CREATE OR REPLACE FUNCTION @extschema@._begin_detach()
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@._require_bound(), @extschema@._check_caller();
    IF @extschema@._source_table() = @extschema@._own('ratings') THEN
        RETURN false;
    END IF;
    PERFORM @extschema@._switch_source(
        @extschema@._own('ratings'), @extschema@._own_columns(), NULL, true, 'pg_catalog, pg_temp'
    );
    RETURN true;
END
$$;

COMMENT ON FUNCTION @extschema@._begin_detach IS 'The quick half of detach. Returns whether a table was attached.';
