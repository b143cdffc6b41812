"""What verified rows add: how far to trust each model, and estimates that are checked on truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from quasisecant._fitting.progress import Say
from quasisecant._labels.calibration import Floats
from quasisecant._relabel import stacking
from quasisecant._relabel.annotators import suspicion
from quasisecant._relabel.baseline import log_likelihood
from quasisecant._relabel.clusters import Checked
from quasisecant._relabel.evidence import GAP, Codes
from quasisecant._relabel.features import Scorer
from quasisecant._relabel.rowwise import log_softmax
from quasisecant._relabel.stacking import Opinions
from quasisecant._relabel.strata import Estimate, Sample
from quasisecant._relabel.unverified import Unverified
from quasisecant._selection.copies import deal

# No model is judged on a verified row that it has seen. They are held out in this many folds.
_FOLDS = 4
_STEPS = 5
# The λ of the model of the verified rows alone, as a share of the rows' spread.
_ALONE = 1e-3
# The posterior is cleaner than the given labels, and gets this share of their λ.
_FINAL = 1 / 3


class Verified(NamedTuple):
    scorer: Scorer
    posterior: Floats
    noise_rate: Estimate
    accuracy: Estimate


def estimate(
    first: Unverified, sample: Sample, codes: Codes, units: NDArray[np.intp], say: Say
) -> Verified:
    """`codes` holds the true class of the rows of the `sample`."""
    fitter, given, rows = first.fitter, first.votes.given, sample.rows
    truth = (codes[:, None] == np.arange(first.posterior.shape[1])).astype(np.float64)
    checked = Checked(rows, truth, sample.fair_weights())
    # A unit is dealt by the class of a verified row in it, if it has any.
    by_unit = np.full(len(units), GAP, np.int32)
    by_unit[units[rows]] = codes
    fold_of = deal(units, by_unit[units], _FOLDS, fitter.seed)
    everyone = [fold_of == number for number in np.unique(fold_of)]
    folds = [fold[rows] for fold in everyone]

    say("learning from the verified rows")
    opinions = _opinions(first, checked)
    without = [_opinions(first, checked.take(~fold)) for fold in folds]
    held_out = opinions.at(rows)
    for fold, others in zip(folds, without, strict=True):
        held_out[:, fold] = others.at(rows[fold])
    # Where only suspects were checked, the stack would learn that every label is wrong.
    stand_ins, stand_in_weights = sample.stand_ins(fitter.seed)
    seen = np.concatenate([held_out, opinions.at(stand_ins)], axis=1)
    labels = given[np.concatenate([rows, stand_ins])]
    targets = np.concatenate([truth, first.posterior[stand_ins]])
    targets *= np.concatenate([checked.weights, stand_in_weights])[:, None]

    def posterior_of(opinions: Opinions, known: NDArray[np.bool_]) -> Floats:
        used = np.concatenate([known, np.ones(len(stand_ins), bool)])
        stack = stacking.learn(seen[:, used], labels[used], targets[used])
        posterior = stack.posterior(opinions, given)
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
    posterior = posterior_of(opinions, np.ones(len(rows), bool))
    scorer = fitter.final(posterior, lam, first.baseline.scorer)
    expected = averaged(expected, first.posterior)
    predicted = averaged(scores, first.held_out).argmax(axis=1)
    scorer, posterior = (
        Scorer(*map(averaged, scorer, first.scorer)),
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
    final = fitter.features.scores(scorer).argmax(axis=1)
    lead = np.average(posterior[each, final] - posterior[each, predicted], weights=sample.weights)
    return Verified(
        scorer,
        posterior,
        sample.estimate(suspicion(expected, given), codes != given[rows], given != GAP),
        accuracy._replace(high=min(1.0, accuracy.high + max(0.0, float(lead)))),
    )


def _log(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, np.finfo(np.float64).tiny))


def _opinions(first: Unverified, checked: Checked) -> Opinions:
    features = first.fitter.features
    # The verified rows hold the clusters in place, so the labels need not.
    found = first.clusters.find(first.posterior, 0.0, _STEPS, checked)
    weights = checked.weights * features.weights[checked.rows]
    lam = _ALONE * first.clusters.gaussians.spread
    alone = first.fitter.on(checked.rows).rough(checked.truth, weights, lam)
    return Opinions(
        baseline=first.baseline.held_out,
        gaussians=found.from_features,
        verified_alone=log_softmax(features.scores(alone)),
        votes_likelihood=found.from_votes,
        votes_shares=first.votes.shares,
    )
