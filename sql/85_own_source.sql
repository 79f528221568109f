-- In a new install, or one that lost its source, the views now read `ratings`, which has no triggers yet.
DO $$
BEGIN
    IF (SELECT source = @extschema@._own('ratings') AND NOT live FROM @extschema@._attachment) THEN
        IF EXISTS (SELECT FROM pg_trigger WHERE tgrelid = @extschema@._own('ratings') AND tgname = '_refuse_write') THEN
            DROP TRIGGER _refuse_write ON @extschema@.ratings;
        END IF;
        PERFORM @extschema@._watch(@extschema@._own('ratings'));
        PERFORM @extschema@._store_fit(NULL, NULL, '{}', '{}');
        PERFORM @extschema@._drop_links();
        UPDATE @extschema@._control SET uncounted = false WHERE id = 1;
        PERFORM @extschema@._recount();
        PERFORM @extschema@._settle(narrow => true);
    END IF;
END
$$;
