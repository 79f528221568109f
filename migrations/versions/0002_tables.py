"""Create the ratings, the catalogue, the settings and the totals."""

from collections.abc import Callable

revision = "0002"
down_revision = None

TABLES = """
CREATE TABLE @extschema@.ratings (
    user_id @user_id@ NOT NULL,
    item_id @item_id@ NOT NULL,
    rating double precision CONSTRAINT rating_is_a_finite_number CHECK (abs(rating) <= '1e100'),
    rated_at timestamptz DEFAULT now(),
    PRIMARY KEY (user_id, item_id) INCLUDE (rating)
);
COMMENT ON TABLE @extschema@.ratings IS 'One row for each user and item. A NULL rating is no rating.';

CREATE TABLE @extschema@.items (
    item_id @item_id@ PRIMARY KEY,
    title text,
    attributes jsonb DEFAULT '{}'
);
-- Every search reads the whole of the index's pending list, so keep that short.
CREATE INDEX items_attributes ON @extschema@.items USING gin (attributes jsonb_path_ops)
    WITH (gin_pending_list_limit = 128);
COMMENT ON TABLE @extschema@.items IS 'The optional catalogue: titles, and attributes to filter lists by.';

CREATE TABLE @extschema@._control (
    id integer PRIMARY KEY DEFAULT 1 CHECK (id = 1),
    n bigint NOT NULL DEFAULT 0,
    total numeric NOT NULL DEFAULT 0,
    low double precision,
    high double precision,
    anchor double precision NOT NULL DEFAULT 0,
    old_anchor double precision,
    swept_to @item_id@,
    uncounted boolean NOT NULL DEFAULT false,
    scale_min double precision,
    scale_max double precision,
    clip boolean,
    rank_damping double precision,
    user_penalty double precision,
    item_penalty double precision,
    liked_from double precision,
    refreshed_at timestamptz,
    fitted_at timestamptz,
    personalized_at timestamptz,
    folded_below xid8,
    server_start timestamptz
) WITH (fillfactor = 30);
COMMENT ON TABLE @extschema@._control IS
    'One row: the overall total, and the settings (NULL is automatic). Its lock is the right to write _totals.';
COMMENT ON COLUMN @extschema@._control.anchor IS 'The copy of the global mean that items are ordered by.';
COMMENT ON COLUMN @extschema@._control.old_anchor IS
    'While items move to a new anchor, the highest anchor that one beyond swept_to may still have.';
COMMENT ON COLUMN @extschema@._control.folded_below IS 'Every change by an older transaction has been folded.';
COMMENT ON COLUMN @extschema@._control.server_start IS 'Tells which server''s transactions folded_below counts in.';

CREATE TABLE @extschema@._totals (
    n bigint NOT NULL,
    mean double precision,
    rater_bias double precision NOT NULL,
    bound double precision,
    n_bound double precision,
    anchor double precision NOT NULL,
    item_id @item_id@ PRIMARY KEY,
    total numeric NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX _totals_best_first
    ON @extschema@._totals (bound DESC, n_bound DESC, anchor DESC, item_id @bytewise@);
COMMENT ON TABLE @extschema@._totals IS 'The count and sum of each item, and its place in the order.';
COMMENT ON COLUMN @extschema@._totals.rater_bias IS 'The mean bias of its raters at the last fit, else 0.';

CREATE TYPE @extschema@._change AS (item_id @item_id@, n bigint, total numeric);

-- No sequence here: one would change what lastval() tells the application.
CREATE TABLE @extschema@._pending (
    n bigint NOT NULL,
    low double precision,
    high double precision,
    folds boolean NOT NULL,
    total numeric NOT NULL,
    changes @extschema@._change[] NOT NULL,  -- an array, so that a bulk write leaves few dead rows
    writer xid8 NOT NULL DEFAULT pg_current_xact_id()
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
-- An index scan learns to pass over folded rows, which a table scan visits until the next vacuum.
CREATE INDEX _pending_by_writer ON @extschema@._pending (writer);
-- Under a publication FOR ALL TABLES, a table with no key and no identity refuses deletes.
ALTER TABLE @extschema@._pending REPLICA IDENTITY FULL;
COMMENT ON TABLE @extschema@._pending IS 'Changes not yet folded into _control (n, total) and _totals.';

CREATE TABLE @extschema@._links (
    item_id @item_id@ PRIMARY KEY,
    targets @item_id@[] NOT NULL,
    weights integer[] NOT NULL
);
COMMENT ON TABLE @extschema@._links IS
    'What personalize learned: where liking an item leads, strongest first. Weights are millionths, so sums are exact.';
"""


def upgrade(run: Callable[[str], None]) -> None:
    run(TABLES)


def downgrade(run: Callable[[str], None]) -> None:
    """Nothing: the only way down is to uninstall."""
