CREATE OR REPLACE FUNCTION @extschema@.personalize(seed bigint DEFAULT 0, remove boolean DEFAULT FALSE)
RETURNS @extschema@._personalized
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    started timestamptz := clock_timestamp();
    report @extschema@._personalized;
BEGIN
    PERFORM @extschema@._require_bound(), @extschema@._check_caller();
    IF remove THEN
        PERFORM @extschema@._take_turn('personalize');
        PERFORM @extschema@._drop_links();
        SELECT 0, 0 INTO report.n_items, report.n_links;
    ELSE
        report := @extschema@._adopt(@extschema@._validate(coalesce(seed, 0)), ease_links => NULL);
    END IF;
    report.seconds := extract(epoch FROM clock_timestamp() - started);
    RETURN report;
END
$$;

COMMENT ON FUNCTION @extschema@.personalize IS
'Learns links between items, so that each list follows what its user has liked lately. remove => true goes back.';
