"""What verified rows add: how far to trust each model, and estimates that are checked on truth."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from quasisecant._data.folds import make_folds
from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._display.progress import Say
from quasisecant._relabeler import stacking
from quasisecant._relabeler.annotators import suspicion
from quasisecant._relabeler.baseline import log_likelihood
from quasisecant._relabeler.clusters import Checked
from quasisecant._relabeler.features import Discriminant
from quasisecant._relabeler.rowwise import log_softmax
from quasisecant._relabeler.stacking import BaseModels
from quasisecant._relabeler.strata import Estimate, Sample
from quasisecant._relabeler.unverified import Unverified

# No model is judged on a verified row that it has seen. They are held out in this many folds.
_FOLDS = 4
_STEPS = 5
# The λ of the model of the verified rows alone, as a share of the rows' spread.
_ALONE = 1e-3
# The posterior is cleaner than the given labels, and gets this share of their λ.
_FINAL = 1 / 3


class Verified(NamedTuple):
    discriminant: Discriminant
    posterior: Floats
    noise_rate: Estimate
    accuracy: Estimate


def estimate(first: Unverified, sample: Sample, codes: Codes, units: Indices, say: Say) -> Verified:
    """`codes` holds the true class of the rows of the `sample`."""
    fitter, given, rows = first.fitter, first.votes.given, sample.rows
    truth = (codes[:, None] == np.arange(first.posterior.shape[1])).astype(np.float64)
    checked = Checked(rows, truth, sample.fair_weights())
    # A unit has the class of a verified row in it, if it has any.
    by_unit = np.full(len(units), NO_LABEL, np.int32)
    by_unit[units[rows]] = codes
    split = make_folds(_FOLDS, None, by_unit[units], units=units, seed=fitter.seed)
    everyone = [np.bincount(test, minlength=len(units)) > 0 for _, test in split]
    folds = [fold[rows] for fold in everyone]

    say("learning from the verified rows")
    base_models = _base_models(first, checked)
    without = [_base_models(first, checked.take(~fold)) for fold in folds]
    held_out = base_models.at(rows)
    for fold, others in zip(folds, without, strict=True):
        held_out[:, fold] = others.at(rows[fold])
    # Where only suspects were checked, the stack would learn that every label is wrong.
    surrogates, surrogate_weights = sample.surrogates(fitter.seed)
    seen = np.concatenate([held_out, base_models.at(surrogates)], axis=1)
    labels = given[np.concatenate([rows, surrogates])]
    targets = np.concatenate([truth, first.posterior[surrogates]])
    targets *= np.concatenate([checked.weights, surrogate_weights])[:, None]

    def posterior_of(base_models: BaseModels, known: Mask) -> Floats:
        used = np.concatenate([known, np.ones(len(surrogates), bool)])
        stack = stacking.learn(seen[:, used], labels[used], targets[used])
        posterior = stack.posterior(base_models, given)
        posterior[rows[known]] = truth[known]
        return posterior

    say("testing that on held-out rows")
    lam, each = _FINAL * first.baseline.lam, np.arange(len(given))
    expected, scores = np.empty((2, *first.posterior.shape))
    for fold, others in zip(everyone, without, strict=True):
        blind = posterior_of(others, ~fold[rows])
        # Any start at hand has seen the labels of this fold, and a rough fit would remember them.
        model = fitter.rough(blind, fitter.features.weights * ~fold, lam)
        expected[fold], scores[fold] = blind[fold], fitter.features.scores(model)[fold]
    # A few rows can add more variance than they remove bias. So the estimates with them and
    # without them are averaged, each by its likelihood on the held-out verified rows.
    log_odds = log_likelihood(_log(expected[rows]), truth, checked.weights)
    log_odds -= log_likelihood(_log(first.posterior[rows]), truth, checked.weights)
    trust = float(expit(log_odds))

    def averaged(with_them: Floats, without_them: Floats) -> Floats:
        return trust * with_them + (1 - trust) * without_them

    say("training on the corrected labels")
    posterior = posterior_of(base_models, np.ones(len(rows), bool))
    discriminant = fitter.final(posterior, lam, first.baseline.discriminant)
    expected = averaged(expected, first.posterior)
    predicted = averaged(scores, first.held_out).argmax(axis=1)
    discriminant, posterior = (
        Discriminant(*map(averaged, discriminant, first.discriminant)),
        averaged(posterior, first.posterior),
    )
    accuracy = sample.estimate(
        expected[each, predicted],
        codes == predicted[rows],
        np.ones(len(given), bool),
        new_rows=True,
    )
    # That is the accuracy of models that lacked a fold. The final one leads them by at most as much
    # as it does on the labels that it was trained on.
    final = fitter.features.scores(discriminant).argmax(axis=1)
    lead = np.average(posterior[each, final] - posterior[each, predicted], weights=sample.weights)
    return Verified(
        discriminant,
        posterior,
        sample.estimate(suspicion(expected, given), codes != given[rows], given != NO_LABEL),
        accuracy._replace(high=min(1.0, accuracy.high + max(0.0, float(lead)))),
    )


def _log(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, np.finfo(np.float64).tiny))


def _base_models(first: Unverified, checked: Checked) -> BaseModels:
    features = first.fitter.features
    # The verified rows hold the clusters in place, so the labels need not.
    found = first.clusters.find(first.posterior, 0.0, _STEPS, checked)
    weights = checked.weights * features.weights[checked.rows]
    lam = _ALONE * first.clusters.gaussians.spread
    alone = first.fitter.on(checked.rows).rough(checked.truth, weights, lam)
    return BaseModels(
        baseline=first.baseline.held_out,
        gaussians=found.from_features,
        verified_alone=log_softmax(features.scores(alone)),
        votes_likelihood=found.from_votes,
        votes_shares=first.votes.shares,
    )
