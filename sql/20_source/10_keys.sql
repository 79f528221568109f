-- Each change is logged under a key that says which table, and which file of it, the row went to.

CREATE OR REPLACE FUNCTION @extschema@._key_ending(leaf regclass)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
-- Without its quotes, the name is the same under quote_all_identifiers.
RETURN (' ' || @extschema@._home() || ' ') || leaf::oid::text || ' ' || replace(leaf::text, '"', '');

COMMENT ON FUNCTION @extschema@._key_ending IS 'A key, less the file.';

CREATE OR REPLACE FUNCTION @extschema@._key(leaf regclass)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pg_relation_filenode(leaf)::text || @extschema@._key_ending(leaf);

COMMENT ON FUNCTION @extschema@._key IS
'A table''s file, home, oid and name. TRUNCATE and a rewrite change the file, and only the name survives a restore.';

CREATE OR REPLACE FUNCTION @extschema@._read_key(key text)
RETURNS TABLE (file bigint, home text, is_home boolean, table_oid oid, name text)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT found[1]::bigint, found[2], found[2] = @extschema@._home(), found[3]::oid, found[4]
    FROM regexp_match(key, '^([0-9]+) ([0-9a-f]+) ([0-9]+) (.*)') AS found;
$$;

COMMENT ON FUNCTION @extschema@._read_key IS 'What a key is made of.';
