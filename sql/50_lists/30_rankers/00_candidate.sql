CREATE TYPE @extschema@._candidate AS (item_id @item_id@, score double precision, because @item_id@);

COMMENT ON TYPE @extschema@._candidate IS
'What a ranker lists: an item, its score, and the item of the history that led to it.';
