-- Least squares by conjugate gradients. The best user biases follow from the item biases, so only those are sought.
-- The solver needs just who rated what, as arrays of integers, and each user's and item's count and mean.

CREATE TYPE @extschema@._node AS (n bigint, mean double precision, others integer[]);

COMMENT ON TYPE @extschema@._node IS 'A user or an item, with the numbers of those on the other side of its ratings.';

CREATE TYPE @extschema@._graph AS (
    mean double precision,
    user_ids @user_id@[], users @extschema@._node[], item_ids @item_id@[], items @extschema@._node[]
);

COMMENT ON TYPE @extschema@._graph IS 'Who rated what, in the solver''s form.';

CREATE OR REPLACE FUNCTION @extschema@._pack(condition text)
RETURNS @extschema@._graph
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET enable_seqscan = on
AS $$
DECLARE
    graph @extschema@._graph;
BEGIN
    -- Our own table's key covers the ratings, and reading in its order takes half the memory.
    PERFORM set_config('enable_seqscan', (@extschema@._source_table() <> @extschema@._own('ratings'))::text, true);
    -- A NULL user is number 0 and a NULL item is left out, so each counts as if unknown, with bias 0.
    EXECUTE format($query$
        WITH users AS MATERIALIZED (
            SELECT CASE WHEN user_id IS NULL THEN 0 ELSE row_number() OVER (ORDER BY user_id)::integer END AS u, *
            FROM (
                SELECT user_id, sum(rating) AS total, array_agg(item_id) AS rated, array_agg(rating) AS ratings
                FROM @extschema@._source_rows WHERE %s GROUP BY user_id
            ) AS by_user
        ),
        items AS MATERIALIZED (
            SELECT row_number() OVER ()::integer AS i, *
            FROM (
                SELECT item_id, sum(rating) AS total, array_agg(u) AS raters
                FROM (SELECT u, unnest(rated) AS item_id, unnest(ratings) AS rating FROM users) AS rating
                GROUP BY item_id
            ) AS by_item
            WHERE item_id IS NOT NULL
        ),
        numbered AS (
            SELECT u, array_agg(i) AS rated FROM (SELECT i, unnest(raters) AS u FROM items) AS rating GROUP BY u
        ),
        user_nodes AS MATERIALIZED (
            SELECT users.u, user_id, cardinality(users.rated) AS n, total, coalesce(numbered.rated, '{}') AS others
            FROM users FULL JOIN numbered ON users.u = numbered.u
        )
        SELECT
            (SELECT sum(total) / sum(n) FROM user_nodes),
            ARRAY(SELECT user_id::@user_id@ FROM user_nodes WHERE u > 0 ORDER BY u),
            ARRAY(SELECT (n, total / n, others)::@extschema@._node FROM user_nodes WHERE u > 0 ORDER BY u),
            ARRAY(SELECT item_id FROM items),
            ARRAY(SELECT (cardinality(raters), total / cardinality(raters), raters)::@extschema@._node FROM items)
    $query$, condition) INTO graph;
    RETURN graph;
END
$$;

COMMENT ON FUNCTION @extschema@._pack IS 'Reads the ratings that meet a condition into the solver''s form.';

CREATE OR REPLACE FUNCTION @extschema@._best_biases(
    nodes @extschema@._node[], other_biases double precision[], global_mean double precision, penalty double precision
)
RETURNS double precision[]
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    b double precision[] := '[0:0]={0}'::double precision[] || other_biases;
BEGIN
    RETURN ARRAY(
        SELECT @extschema@._bias(
            CASE WHEN global_mean IS NULL THEN 0 ELSE mean END, coalesce(global_mean, 0),
            coalesce(others_total / n, 0), n, penalty
        )
        FROM (
            SELECT (node).n, (node).mean, (node).others || '{0, 0, 0, 0, 0, 0, 0}'::integer[] AS o
            FROM (SELECT unnest(nodes) AS node) AS each_node OFFSET 0
        ) AS padded, LATERAL (
            -- This is where fit spends its time, and eight terms to a row take a quarter less of it than one.
            SELECT sum(
                b[o[k]] + b[o[k + 1]] + b[o[k + 2]] + b[o[k + 3]]
                + b[o[k + 4]] + b[o[k + 5]] + b[o[k + 6]] + b[o[k + 7]]
            ) AS others_total
            FROM (SELECT generate_series(1, cardinality(o) - 7, 8) AS k) AS starts
            WHERE other_biases IS NOT NULL
        ) AS summed
    );
END
$$;

COMMENT ON FUNCTION @extschema@._best_biases IS
'The best biases of one side, given the other''s (NULL for 0). With no global mean, only the part due to those.';

CREATE OR REPLACE FUNCTION @extschema@._solve(
    graph @extschema@._graph, user_penalty double precision, item_penalty double precision,
    tolerance double precision, OUT biases double precision[], OUT iterations integer, OUT converged boolean
)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    size integer := cardinality(graph.items);
    weights double precision[] := ARRAY(SELECT n + item_penalty FROM unnest(graph.items));
    -- Raising every item and lowering every user changes only the penalty, so plain iteration is slowest to get
    -- that right. Each step corrects it separately, knowing how stiff it is. Below that, see _balance.
    stiffness double precision := CASE WHEN greatest(user_penalty, item_penalty) >= 1 THEN
        size * item_penalty + (SELECT sum(n * user_penalty / (n + user_penalty)) FROM unnest(graph.users))
    END;
    -- How far one round of alternating least squares would move each bias.
    residual double precision[] := @extschema@._best_biases(
        graph.items, @extschema@._best_biases(graph.users, NULL, graph.mean, user_penalty), graph.mean, item_penalty
    );
    direction double precision[] := array_fill(0, ARRAY[size]);
    response double precision[];
    common double precision;
    error double precision;
    last_error double precision;
    energy double precision;
    last_energy double precision := 'Infinity';
    step double precision;
BEGIN
    biases := direction;
    iterations := 0;
    LOOP
        last_error := error;
        SELECT coalesce(sum(w * r) / stiffness, 0), sum(w * r * r), coalesce(max(abs(r)), 0)
        INTO common, energy, error FROM unnest(weights, residual) AS v (w, r);
        error := error + abs(common);
        -- Where convergence is slow the residual understates the error, so far more is asked of it there.
        converged := error <= tolerance * CASE WHEN error < last_error / 8 THEN 1 ELSE 1e-3 END;
        EXIT WHEN converged OR iterations >= 200 + 2 * size;
        iterations := iterations + 1;

        energy := energy + coalesce(common * common * stiffness, 0);
        direction := ARRAY(SELECT r + common + energy / last_energy * d FROM unnest(residual, direction) AS v (r, d));
        last_energy := energy;
        response := @extschema@._best_biases(
            graph.items, @extschema@._best_biases(graph.users, direction, NULL, user_penalty), NULL, item_penalty
        );
        step := (SELECT energy / sum(w * d * (d - t)) FROM unnest(weights, direction, response) AS v (w, d, t));
        SELECT array_agg(b + step * d), array_agg(r - step * (d - t)) INTO biases, residual
        FROM unnest(biases, residual, direction, response) AS v (b, r, d, t);
    END LOOP;
    -- That last round is known already, and takes the biases closer still.
    biases := ARRAY(SELECT b + r + common FROM unnest(biases, residual) AS v (b, r));
END
$$;

COMMENT ON FUNCTION @extschema@._solve IS 'The item biases of least penalised error.';

CREATE OR REPLACE FUNCTION @extschema@._balance(
    graph @extschema@._graph, user_penalty double precision, item_penalty double precision,
    INOUT biases double precision[]
)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    user_biases double precision[] := @extschema@._best_biases(graph.users, biases, graph.mean, user_penalty);
    users @extschema@._node[] := graph.users;
    items @extschema@._node[] := graph.items;
    -- With no penalty at all, weighing both sides alike gives the solution of minimum norm.
    user_weight double precision := CASE WHEN user_penalty + item_penalty = 0 THEN 1 ELSE user_penalty END;
    item_weight double precision := CASE WHEN user_penalty + item_penalty = 0 THEN 1 ELSE item_penalty END;
    user_seen boolean[] := array_fill(false, ARRAY[cardinality(users)]);
    item_seen boolean[] := array_fill(false, ARRAY[cardinality(items)]);
    members integer[];
    visited integer;
    pull double precision;
    mass double precision;
    is_free boolean;
    u integer;
    i integer;
BEGIN
    FOR seed IN 1..cardinality(items) LOOP
        CONTINUE WHEN item_seen[seed];
        -- Walk the group of users and items that ratings connect to this item.
        item_seen[seed] := true;
        members := ARRAY[seed];
        visited := 0;
        pull := 0;
        mass := 0;
        is_free := true;
        WHILE visited < cardinality(members) LOOP
            visited := visited + 1;
            pull := pull + item_weight * biases[members[visited]];
            mass := mass + item_weight;
            FOREACH u IN ARRAY items[members[visited]].others LOOP
                -- A rating with a NULL id ties the group to that bias of 0.
                is_free := is_free AND u > 0;
                CONTINUE WHEN user_seen[u] IS NOT false;
                user_seen[u] := true;
                is_free := is_free AND users[u].n = cardinality(users[u].others);
                pull := pull - user_weight * user_biases[u];
                mass := mass + user_weight;
                FOREACH i IN ARRAY users[u].others LOOP
                    CONTINUE WHEN item_seen[i];
                    item_seen[i] := true;
                    members := members || i;
                END LOOP;
            END LOOP;
        END LOOP;
        CONTINUE WHEN NOT is_free;
        FOREACH i IN ARRAY members LOOP
            biases[i] := biases[i] - pull / mass;
        END LOOP;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._balance IS
'Shifts each connected group''s bias between its items and users to where the penalty is least. No estimate changes.';
