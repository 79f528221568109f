-- Each formula stands once. The planner inlines them, so keep them free of SET clauses.

CREATE OR REPLACE FUNCTION @extschema@._mean(total numeric, n numeric)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (round(total, 30) / nullif(n, 0))::double precision;

COMMENT ON FUNCTION @extschema@._mean IS 'Divides to 30 places, so that equal means tie exactly.';

CREATE OR REPLACE FUNCTION @extschema@._shrink(bias double precision, n bigint, damping double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN n > 0 THEN bias * (n / (n + damping)) ELSE 0 END;

COMMENT ON FUNCTION @extschema@._shrink IS 'Pulls a bias that rests on few ratings towards zero.';

CREATE OR REPLACE FUNCTION @extschema@._bias(
    mean double precision,
    global_mean double precision,
    other_side double precision,
    n bigint,
    penalty double precision
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @extschema@._shrink(mean - other_side - global_mean, n, penalty);

COMMENT ON FUNCTION @extschema@._bias IS
'The bias of a user, given the mean bias of the items rated, or the reverse. Under means, that and penalty are 0.';

CREATE OR REPLACE FUNCTION @extschema@._damping(configured double precision, is_large boolean)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(configured, CASE WHEN is_large THEN 25 ELSE 0 END);

COMMENT ON FUNCTION @extschema@._damping IS 'The rank_damping in force.';

CREATE OR REPLACE FUNCTION @extschema@._estimate(
    global_mean double precision, user_bias double precision, item_bias double precision
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN global_mean + user_bias + item_bias;

COMMENT ON FUNCTION @extschema@._estimate IS 'The estimate, before clipping.';

CREATE OR REPLACE FUNCTION @extschema@._clip(
    estimate double precision, low double precision, high double precision
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- Unlike least() and greatest(), these keep a NULL estimate NULL.
RETURN float8smaller(float8larger(estimate, coalesce(low, '-Infinity')), coalesce(high, 'Infinity'));

COMMENT ON FUNCTION @extschema@._clip IS 'Holds an estimate within a range. A NULL end is open.';

CREATE OR REPLACE FUNCTION @extschema@._round_up(x double precision, bits integer)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN x = 0 THEN 0
    ELSE ceil(x / 2 ^ (floor(ln(abs(x)) / ln(2::real)) - bits)) * 2 ^ (floor(ln(abs(x)) / ln(2::real)) - bits)
END;

COMMENT ON FUNCTION @extschema@._round_up IS 'Rounds up, keeping so many bits after the leading one.';

CREATE OR REPLACE FUNCTION @extschema@._in_fifth(seed bigint, fifth integer)
RETURNS text
LANGUAGE sql STABLE
RETURN format($$(hashtextextended(concat(user_id, '/', item_id), %s) & 1048575) %% 5 = %s$$, seed, fifth);

COMMENT ON FUNCTION @extschema@._in_fifth IS
'A condition that holds out a fifth of the pairs. By a hash, so the order in which they are stored does not matter.';
