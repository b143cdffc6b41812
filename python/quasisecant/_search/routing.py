"""Which of a search's keywords go to its fits, its splitter and its scorer."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from quasisecant._search.scoring import accepts_weights, scorer_of


class Routed(NamedTuple):
    sample_weight: Any
    """For the fits."""
    for_splitter: dict[str, Any]
    for_scorer: dict[str, Any]


def router(search: Any, request: Any) -> MetadataRouter:
    """The routes of a `TrainerCV`, given a copy of its own request."""
    routes = MetadataRouter(owner=type(search).__name__)
    routes.add_self_request(_with_groups_settled(request, search.cv))
    routes.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    routes.add(
        scorer=scorer_of(search.scoring),
        method_mapping=MethodMapping().add(caller="fit", callee="score"),
    )
    return routes


def route(
    search: Any, request: Any, rows: int, sample_weight: Any, groups: Any, others: dict[str, Any]
) -> Routed:
    """As ``GridSearchCV`` does, whether metadata routing is on or off."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
    grouped = {} if groups is None else {"groups": groups}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **weighted, **grouped, **others)
        own = _with_groups_settled(request, search.cv).fit.requests
        return Routed(
            None if own.get("sample_weight") is False else sample_weight,
            {**(grouped if own.get("groups") else {}), **routed.splitter.split},
            dict(routed.scorer.score),
        )
    if others:
        raise ValueError(
            f"fit got the keywords {sorted(others)}, which reach a scorer or a splitter only "
            "after sklearn.set_config(enable_metadata_routing=True)"
        )
    scorer = scorer_of(search.scoring)
    if weighted and scorer is not None and not accepts_weights(scorer):
        warnings.warn(
            f"The scoring {scorer} does not support sample_weight, so the fits are weighted and "
            "their scores are not.",
            stacklevel=4,
        )
        weighted = {}
    return Routed(sample_weight, {"groups": groups}, weighted)


def _with_groups_settled(request: Any, cv: Any) -> Any:
    """A number of folds asks for groups, as ``GroupKFold`` does. A splitter speaks for itself."""
    if request.fit.requests.get("groups", False) is None:
        request.fit.add_request(param="groups", alias=isinstance(cv, Integral))
    return request
