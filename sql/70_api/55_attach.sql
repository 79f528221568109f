CREATE OR REPLACE FUNCTION @extschema@.begin_attach(
    source regclass, user_column text, item_column text, rating_column text DEFAULT NULL,
    condition text DEFAULT NULL, live boolean DEFAULT TRUE,
    time_column text DEFAULT NULL, weight_column text DEFAULT NULL
)
RETURNS void
LANGUAGE sql
-- No SET clause: the condition is read under the caller's search_path.
RETURN @extschema@._begin_attach(
    source, (user_column, item_column, rating_column, time_column, weight_column)::@extschema@._columns,
    condition, live, pg_catalog.current_schemas(FALSE)
);

COMMENT ON FUNCTION @extschema@.begin_attach IS
'The first half of attach. Commit it, then call refresh(): writers then do not wait while the table is counted.';

CREATE OR REPLACE FUNCTION @extschema@.attach(
    source regclass, user_column text, item_column text, rating_column text DEFAULT NULL,
    condition text DEFAULT NULL, live boolean DEFAULT TRUE,
    time_column text DEFAULT NULL, weight_column text DEFAULT NULL
)
RETURNS void
LANGUAGE sql
AS $$
    SELECT @extschema@.begin_attach(
        source, user_column, item_column, rating_column, condition, live, time_column, weight_column
    );
    SELECT @extschema@.refresh();
$$;

COMMENT ON FUNCTION @extschema@.attach IS
'Reads an application''s table in place of ratings. With no rating column, its rows are events.';

CREATE OR REPLACE FUNCTION @extschema@.detach()
RETURNS void
LANGUAGE sql
AS $$ SELECT @extschema@.refresh() WHERE @extschema@._begin_detach(); $$;

COMMENT ON FUNCTION @extschema@.detach IS 'Leaves the attached table as it was found, and goes back to ratings.';
