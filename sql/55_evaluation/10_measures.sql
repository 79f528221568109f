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

CREATE OR REPLACE FUNCTION @extschema@._first_new(ordered @item_id@[], known @item_id@[], k integer)
RETURNS @item_id@[]
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY(
        SELECT item FROM (SELECT unnest(ordered) AS item) AS all_items
        WHERE (item IN (SELECT unnest(known))) IS NOT true LIMIT k
    );
END
$$;

COMMENT ON FUNCTION @extschema@._first_new IS 'The first k of some items that are not among the known.';
