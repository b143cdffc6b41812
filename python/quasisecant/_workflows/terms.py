"""The scales, levels and pairs that the labels support, for the rows that a command trains on."""

from dataclasses import replace

import numpy as np

from quasisecant._data.folds import Fold
from quasisecant._display.messages import say
from quasisecant._encoder.estimator import encoder_of
from quasisecant._files.spelling import brief
from quasisecant._search import terms
from quasisecant._search.screen import Columns, Wanted
from quasisecant._search.search import Search
from quasisecant._workflows import fitting
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import Method


def search(data: Training, folds: list[Fold], method: Method) -> tuple[Training, Search]:
    """The search that the method asks for, on these rows with their terms.

    Terms are always found by likelihood. Any other method then has a search of its own.
    """
    if method == (tuned := method.by_likelihood()):
        data, found = _with_terms(data, fitting.choose(data, folds, method), method)
        return data, fitting.with_flips(found, method)
    if _may_have_terms(data):
        data = _with_terms(data, fitting.choose(data, folds, tuned), method)[0]
    found = fitting.with_flips(fitting.choose(data, folds, method), method)
    # Only the first fold's test rows had no part in finding the terms.
    has_terms = data.encoding is not None and data.encoding.terms
    return data, found.on_first_fold() if has_terms else found


def added(data: Training, method: Method) -> Training:
    """For work that has its own search. Without folds to go by, only named pairs are added."""
    if (encoding := data.encoding) is None or not _may_have_terms(data):
        return data
    by_majority = replace(data, known=replace(data.known, y=data.known.likeliest()))
    if folds := Folds.quietly(by_majority, fitting.FOLDS):
        found = fitting.choose(folds.data, folds.fewest_that_judge(), method.by_likelihood())
        return data.encoded_by(_with_terms(folds.data, found, method)[0].encoder)
    pairs = encoding.columns_of_pairs(method.listed_pairs)
    return data.encoded_by(encoder_of(encoding.with_pairs(pairs, data.table, data.rows)))


def _may_have_terms(data: Training) -> bool:
    return any(column.has_positions for column in data.columns)


def _with_terms(data: Training, search: Search, method: Method) -> tuple[Training, Search]:
    """From a search by likelihood. The rows come back as they are if nothing helps."""
    if (encoding := data.encoding) is None or not _may_have_terms(data):
        return data, search
    named = [(a.name, b.name) for a, b in encoding.columns_of_pairs(method.listed_pairs)]
    wanted = Wanted(method.most_pairs, named, list(method.monotone or ()))
    columns = [column for column in encoding.columns if column.has_positions]
    positions = [column.positions_in(data.table)[data.rows] for column in columns]
    starts = [encoding.starts[column.name] for column in columns]
    found = terms.with_terms(search, Columns(columns, np.array(positions), starts), wanted)
    if found is None:
        return data, search
    encoding = encoding.with_terms(found.terms, found.columns)
    if codes := [term.columns[0] for term in found.terms if len(term.columns) == 1]:
        say(f"These numbers also have a weight for each value, as codes would: {brief(codes)}.")
    if pairs := [" × ".join(pair) for pair in encoding.request.pairs]:
        say(f"Pairs of columns that interact: {len(pairs):,}, such as {brief(pairs[:3])}.")
    return replace(data, X=found.search.data.X, encoder=encoder_of(encoding)), found.search
