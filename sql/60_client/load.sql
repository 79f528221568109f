CREATE OR REPLACE FUNCTION @extschema@._turn_to(is_events boolean)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT is_events AND @extschema@._source_table() = @extschema@._own('ratings') THEN
        RETURN;
    END IF;
    -- Events have no key, so only the turn keeps two loads of one file from both adding it.
    PERFORM @extschema@._take_turn('load');
    IF @extschema@._source_table() NOT IN (@extschema@._own('ratings'), @extschema@._own('events')) THEN
        RAISE EXCEPTION 'a table was attached meanwhile' USING ERRCODE = 'object_not_in_prerequisite_state';
    ELSIF @extschema@._switch_to_own(is_events) THEN
        IF EXISTS (
            SELECT FROM @extschema@.ratings WHERE is_events UNION ALL SELECT FROM @extschema@.events WHERE NOT is_events
        ) THEN
            RAISE EXCEPTION 'events and ratings do not mix' USING ERRCODE = 'object_not_in_prerequisite_state';
        END IF;
        PERFORM @extschema@._refresh_totals();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._turn_to IS 'Makes ratings or events the source, for a load, if the other is empty.';

CREATE OR REPLACE FUNCTION @extschema@._begin_first_load()
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Another trigger would make the loader's counts wrong, and a disabled one must stay so.
    IF NOT @extschema@._is_read_committed() OR EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = @extschema@._own('ratings') AND NOT tgisinternal
            AND (NOT starts_with(tgname, '@trigger@_') OR tgenabled = 'D')
    ) THEN
        RETURN false;
    END IF;
    LOCK TABLE @extschema@.ratings NOWAIT;
    IF EXISTS (SELECT FROM @extschema@.ratings) THEN
        RAISE lock_not_available;  -- another writer came first
    END IF;
    ALTER TABLE @extschema@.ratings DROP CONSTRAINT ratings_pkey, ALTER rated_at DROP DEFAULT, DISABLE TRIGGER USER;
    -- Even a disabled trigger has every row copied into its transition table.
    DROP TRIGGER @trigger@_insert ON @extschema@.ratings;
    RETURN true;
EXCEPTION WHEN OTHERS THEN  -- it is in use, or has a foreign key to it, or the like
    RETURN false;
END
$$;

COMMENT ON FUNCTION @extschema@._begin_first_load IS
'Takes the key and the triggers off the ratings table, if it is empty and not in use. The next two must follow.';

CREATE OR REPLACE FUNCTION @extschema@._key_first_load()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    ALTER TABLE @extschema@.ratings ADD CONSTRAINT ratings_pkey PRIMARY KEY (user_id, item_id) INCLUDE (rating);
END
$$;

COMMENT ON FUNCTION @extschema@._key_first_load IS 'Puts the key back. A loader can count its ratings meanwhile.';

CREATE OR REPLACE FUNCTION @extschema@._end_first_load(counts regclass)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    ALTER TABLE @extschema@.ratings ALTER rated_at SET DEFAULT now(), ENABLE TRIGGER USER;
    PERFORM @extschema@._take_turn('load');
    PERFORM @extschema@._watch();
    PERFORM @extschema@._recount(format('SELECT NULL::oid AS leaf, item_id, rating, n FROM %s', counts));
END
$$;

COMMENT ON FUNCTION @extschema@._end_first_load IS
'Puts the triggers back. A table of item_id, rating and n gives the totals, in a tenth of the time of a recount.';

CREATE OR REPLACE FUNCTION @extschema@._settle()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- In a stricter transaction it would conflict with others, so the fold is left to the commit.
    IF @extschema@._is_read_committed() THEN
        PERFORM @extschema@._hold_totals();
        PERFORM @extschema@._fold(NULL);
        PERFORM @extschema@._narrow() WHERE @extschema@._is_watched();
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RETURN;
END
$$;

COMMENT ON FUNCTION @extschema@._settle IS
'After ratings were replaced: folds and narrows the range, unless another is folding.';

CREATE OR REPLACE FUNCTION @extschema@._count_events()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF @extschema@._source_table() = @extschema@._own('events') THEN
        ANALYZE (SKIP_LOCKED) @extschema@.events;
        PERFORM @extschema@.refresh();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._count_events IS 'refresh, for a role that may load events.';

CREATE OR REPLACE FUNCTION @extschema@._analyze()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    ANALYZE (SKIP_LOCKED) @extschema@.ratings, @extschema@.items, @extschema@._totals;
END
$$;

COMMENT ON FUNCTION @extschema@._analyze IS
'Autovacuum would, but the first queries after a load should not be planned blind.';
