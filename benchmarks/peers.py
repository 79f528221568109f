"""The peers' side of each comparison. Run as a script, in their own environment. Each answer is a line of JSON."""

import heapq
import json
import sys
import time
from collections.abc import Callable, Iterator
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


def _surprise(path: str) -> Callable[[int], Any]:
    model = _surprise_fit(path)()
    train = model.trainset

    def top(user: int) -> list[int]:
        inner = train.to_inner_uid(str(user))
        rated = {item for item, _ in train.ur[inner]}
        return heapq.nlargest(10, (i for i in train.all_items() if i not in rated), lambda i: model.estimate(inner, i))

    return top


def list_times(path: str, model: str) -> Iterator[list[float]]:
    """Answer each line of users with the milliseconds that their lists took."""
    top = _surprise(path) if model == "surprise" else _lenskit(path, model)
    for line in sys.stdin:
        milliseconds = []
        for user in json.loads(line):
            started = time.perf_counter()
            listed = top(user)
            milliseconds.append((time.perf_counter() - started) * 1000)
            assert len(listed) == 10
        yield milliseconds


def lenskit_lists(train: str, model: str, test: str) -> dict[str, Any]:
    top = _lenskit(train, model, str)
    known, tested = (set(pd.read_csv(path, dtype=str)["user_id"]) for path in (train, test))
    return {user: top(user).ids().tolist() for user in known & tested}


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*sys.argv[2:])
    for answer in result if isinstance(result, Iterator) else [result]:
        print(json.dumps(answer), flush=True)
