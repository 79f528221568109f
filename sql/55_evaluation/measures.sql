-- Evaluation asks the functions that serve users. It runs with the caller's rights, since it reads the caller's table.

CREATE OR REPLACE FUNCTION @extschema@._list_quality(
    listed @item_id@[], relevant @item_id@[], k integer, OUT ndcg double precision, OUT recall double precision
)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    SELECT
        coalesce(sum(1 / ln(rank + 1.0::double precision)), 0) / (
            SELECT sum(1 / ln(rank + 1.0::double precision))
            FROM generate_series(1, least(k, cardinality(relevant))) AS rank
        ),
        count(*)::double precision / cardinality(relevant)
    INTO ndcg, recall
    FROM unnest(listed) WITH ORDINALITY AS list (id, rank) WHERE id = ANY(relevant);
END
$$;

COMMENT ON FUNCTION @extschema@._list_quality IS 'nDCG and recall of one list, where each relevant item gains 1.';

CREATE OR REPLACE FUNCTION @extschema@._unrated_head(ordered @item_id@[], id @user_id@, tested @item_id@[], k integer)
RETURNS @item_id@[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    rated @item_id@[] := ARRAY(SELECT item_id FROM @extschema@._source_rows WHERE user_id = id AND item_id IS NOT NULL);
    leaked @item_id@ := (SELECT unnest(tested) INTERSECT SELECT unnest(rated) LIMIT 1);
BEGIN
    IF leaked IS NOT NULL THEN
        RAISE EXCEPTION 'the test rating of item % by user % is also among the training ratings', leaked, id
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Held-out ratings must count in no mean or bias.';
    END IF;
    RETURN ARRAY(
        SELECT item FROM (SELECT unnest(ordered) AS item) AS all_items WHERE item NOT IN (SELECT unnest(rated)) LIMIT k
    );
END
$$;

COMMENT ON FUNCTION @extschema@._unrated_head IS
'The first k of some items that a user has not rated. Raises if the user has rated one of those tested.';
