"""The peers' side of each comparison. Run as a script, in their own environment; prints JSON."""

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd


def _surprise_fit(path: str) -> Any:
    from surprise import BaselineOnly, Dataset, Reader

    ratings = pd.read_csv(path, nrows=100_000)["rating"]
    reader = Reader(sep=",", skip_lines=1, rating_scale=(ratings.min(), ratings.max()))
    return lambda: BaselineOnly(verbose=False).fit(Dataset.load_from_file(path, reader).build_full_trainset())


def surprise_time(path: str) -> dict[str, Any]:
    fit, started = _surprise_fit(path), time.perf_counter()
    fit()
    return {"seconds": time.perf_counter() - started}


def surprise_rmse(train: str, test: str) -> dict[str, Any]:
    model = _surprise_fit(train)()
    held = pd.read_csv(test, dtype={"user_id": str, "item_id": str})
    errors = [model.predict(user, item).est - rating for user, item, rating in held.itertuples(index=False)]
    return {"rmse": float(np.sqrt(np.mean(np.square(errors))))}


def _lenskit(path: str, model: str, ids: type = int) -> Any:
    from lenskit import recommend, topn_pipeline
    from lenskit.basic import BiasScorer
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    scorer = {
        "bias": BiasScorer(),
        # Its quickest usual form: by default it keeps every neighbour, and a list takes several times as long.
        "knn": ItemKNNScorer(max_nbrs=20, save_nbrs=100, feedback="implicit"),
        "knn, all neighbours": ItemKNNScorer(max_nbrs=20, feedback="implicit"),
    }[model]
    pipeline = topn_pipeline(scorer, n=10)
    pipeline.train(from_interactions_df(pd.read_csv(path, usecols=[0, 1, 2], dtype={"user_id": ids, "item_id": ids})))
    return lambda user: recommend(pipeline, user, 10)


def lenskit_time(path: str, model: str, last_user: str) -> dict[str, Any]:
    top, milliseconds = _lenskit(path, model), []
    for user in np.random.default_rng(0).integers(1, int(last_user), 2000).tolist():
        started = time.perf_counter()
        listed = top(user)
        milliseconds.append((time.perf_counter() - started) * 1000)
        assert len(listed) == 10
    return {"milliseconds": milliseconds}


def lenskit_lists(train: str, model: str, test: str) -> dict[str, Any]:
    top = _lenskit(train, model, str)
    known, tested = (set(pd.read_csv(path, dtype=str)["user_id"]) for path in (train, test))
    return {user: top(user).ids().tolist() for user in known & tested}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
