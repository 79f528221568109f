"""Keep totals for each partition, and keep what is counted here apart from what a copy of the database needs."""

from collections.abc import Callable

revision = "0003"
down_revision = "0002"

# sql/ binds the same source again. Version 0002 kept its columns and condition only in the view _native.
NOTE_THE_SOURCE = r"""
DO $$
DECLARE
    native regclass := to_regclass(format('%I._native', @schema_name@));
    source regclass;
    tree text := (SELECT ev_action FROM pg_rewrite WHERE ev_class = native);
    definition text := pg_get_viewdef(native);
BEGIN
    IF native IS NULL OR to_regproc(format('%I._rating_in', @schema_name@)) IS NULL THEN
        RETURN;
    END IF;
    source := @extschema@._source_table();
    PERFORM set_config('baseline_pg.source', jsonb_build_object(
        'table', source::oid,
        'alias', (parse_ident(coalesce(
            substring(definition, E'\n   FROM (?:[^ "]|"[^"]*")+ ((?:[^ "\n]|"[^"]*")+)\n'),
            (SELECT quote_ident(relname) FROM pg_class WHERE oid = source)
        )))[1],
        'columns', ARRAY(
            SELECT attname
            FROM unnest('{user_id, item_id, rating}'::text[]) WITH ORDINALITY AS outputs (output, place)
            JOIN pg_attribute ON attrelid = source AND attnum::text
                = substring(split_part(tree, ':resname ' || output || ' ', 1), '^.*:varattno ([0-9]+)')
            ORDER BY place
        ),
        'first_names', ARRAY(
            SELECT (parse_ident(spelled[1]))[1] FROM regexp_matches(
                pg_get_function_sqlbody(to_regproc(format('%I._rating_of', @schema_name@))),
                '[$][0-9]+(?: COLLATE (?:[^ "]|"[^"]*")+)? AS ((?:"[^"]*")+|[a-z0-9_]+)', 'g'
            ) AS spelled
        ),
        'condition', nullif(substring(definition, '''10{100}''[^A]*AND (.*)[)];$'), 'true'),
        'live', current_setting('baseline_pg.was_live')::boolean
    )::text, true);
END
$$;
"""

# These rest on _control, or on a column that goes. sql/ retires the other definitions of 0002.
CLEAR_DEFINITIONS = """
DO $$
BEGIN
    IF current_setting('baseline_pg.installed') = '' THEN
        RETURN;
    END IF;
    CREATE OR REPLACE VIEW @extschema@._source AS
    SELECT NULL::@user_id@ AS user_id, NULL::@item_id@ AS item_id, NULL::double precision AS rating;
    DROP VIEW IF EXISTS @extschema@._native;
    DROP FUNCTION @extschema@._placed;
    DROP VIEW @extschema@._settings;
    DROP TRIGGER _fold_at_commit ON @extschema@._pending;
    DROP TRIGGER _fold_in_replication ON @extschema@._pending;
END
$$;
"""

TABLES = """
CREATE TABLE @extschema@._settings (
    id integer PRIMARY KEY DEFAULT 1 CHECK (id = 1),
    scale_min double precision,
    scale_max double precision,
    clip boolean,
    rank_damping double precision,
    user_penalty double precision,
    item_penalty double precision,
    liked_from double precision,
    refreshed_at timestamptz,
    fitted_at timestamptz,
    personalized_at timestamptz
);
COMMENT ON TABLE @extschema@._settings IS 'At most one row: what was configured or learned. NULL is automatic.';

CREATE TABLE @extschema@._rater_biases (item_id @item_id@ PRIMARY KEY, rater_bias double precision NOT NULL);
COMMENT ON TABLE @extschema@._rater_biases IS 'What fit learned: the mean bias of each item''s raters.';

CREATE TABLE @extschema@._tally (
    id integer PRIMARY KEY DEFAULT 1 CHECK (id = 1),
    n bigint NOT NULL DEFAULT 0,
    total numeric NOT NULL DEFAULT 0,
    anchor double precision NOT NULL DEFAULT 0,
    old_anchor double precision,
    swept_to @item_id@,
    pending_from xid8,
    pending_also xid8[],
    written_by xid,
    uncounted boolean NOT NULL DEFAULT false,
    doubt text,
    binding oid,
    meaning text,
    surveyed_at timestamptz
) WITH (fillfactor = 30);
COMMENT ON TABLE @extschema@._tally IS 'At most one row: the overall total, and how far folding has got.';
COMMENT ON COLUMN @extschema@._tally.anchor IS 'The copy of the global mean that items are ordered by.';
COMMENT ON COLUMN @extschema@._tally.old_anchor IS
    'While items move to a new anchor, the highest anchor that one beyond swept_to may still have.';
COMMENT ON COLUMN @extschema@._tally.pending_from IS 'No older transaction has a pending change, bar pending_also.';
COMMENT ON COLUMN @extschema@._tally.written_by IS
    'This row''s own xmin, unless it was copied from a database whose transaction ids mean something else.';
COMMENT ON COLUMN @extschema@._tally.doubt IS 'Why the totals may be wrong until the next refresh.';

CREATE TABLE @extschema@._parts (
    id integer PRIMARY KEY,
    key text,
    leaf oid,
    root oid,
    stamp jsonb,
    low double precision,
    high double precision,
    itemless_n bigint NOT NULL DEFAULT 0,
    itemless_total numeric NOT NULL DEFAULT 0
);
COMMENT ON TABLE @extschema@._parts IS
    'Each table that holds rows of the source. The key is NULL once its rows are gone, and empty for rows of no table.';

CREATE TABLE @extschema@._part_totals (
    part integer,
    item_id @item_id@,
    n bigint NOT NULL,
    total numeric NOT NULL,
    PRIMARY KEY (part, item_id)
) WITH (fillfactor = 80);
COMMENT ON TABLE @extschema@._part_totals IS 'Each part''s share of _totals, to be taken off when its rows go.';

CREATE UNLOGGED TABLE @extschema@._fold_requests (depth integer);
COMMENT ON TABLE @extschema@._fold_requests IS 'Always empty. A row passes through it to set off a trigger at commit.';

INSERT INTO @extschema@._settings
SELECT id, scale_min, scale_max, clip, rank_damping, user_penalty, item_penalty, liked_from,
    refreshed_at, fitted_at, personalized_at
FROM @extschema@._control FOR UPDATE;
INSERT INTO @extschema@._rater_biases SELECT item_id, rater_bias FROM @extschema@._totals WHERE rater_bias <> 0;
INSERT INTO @extschema@._tally (n, total, anchor, old_anchor, swept_to, uncounted)
SELECT n, total, anchor, old_anchor, swept_to, uncounted FROM @extschema@._control;
INSERT INTO @extschema@._part_totals SELECT 0, item_id, n, total FROM @extschema@._totals WHERE n <> 0 OR total <> 0;
INSERT INTO @extschema@._parts (id, key, low, high, itemless_n, itemless_total)
SELECT 0, '', low, high, control.n - coalesce(items.n, 0), control.total - coalesce(items.total, 0)
FROM @extschema@._control AS control, (SELECT sum(n) AS n, sum(total) AS total FROM @extschema@._totals) AS items;
DROP TABLE @extschema@._control;

ALTER TABLE @extschema@._pending DROP folds, ADD key text NOT NULL DEFAULT '', ADD size integer NOT NULL DEFAULT 1,
    ADD item_id @item_id@, ADD rating double precision,
    ALTER total DROP NOT NULL, ALTER changes DROP NOT NULL, ALTER changes SET STORAGE EXTERNAL;
COMMENT ON TABLE @extschema@._pending IS
    'Changes not yet folded into the totals: one rating with an n of 1 or -1, or an array of changes with its sums.';

-- A vacuum that shortens a table locks it, and a standby then stalls or ends the transactions that have read it.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY
        '{ratings, items, _links, _settings, _rater_biases, _tally, _parts, _part_totals, _totals, _pending}'::text[]
    LOOP
        EXECUTE format(
            'ALTER TABLE %I.%I SET (vacuum_truncate = false, toast.vacuum_truncate = false)', @schema_name@, name
        );
    END LOOP;
END
$$;
"""


def upgrade(run: Callable[[str], None]) -> None:
    run(NOTE_THE_SOURCE + CLEAR_DEFINITIONS + TABLES)


def downgrade(run: Callable[[str], None]) -> None:
    """Nothing: the only way down is to uninstall."""
