"""λ from a sample of large data, a check of it on held-out rows, and the fit to all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._display import progress
from quasisecant._display.messages import say, shows_progress
from quasisecant._search.estimator import Choice, TrainerCV, set_choice
from quasisecant._trainer import advice, auto_lam, metrics
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.linear import set_fit
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.rows import PartitionedRows, stacked
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.rows import LabelledRows
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._workflows import reports
from quasisecant._workflows.large import encoded, mapped
from quasisecant._workflows.large.encoded import Encoded
from quasisecant._workflows.large.judging import HeldOut, Trial, thinned
from quasisecant._workflows.large.survey import Survey, rates
from quasisecant._workflows.options import Method
from quasisecant.losses._loss import compiled

# A sample in memory has at most so many entries.
_SAMPLE_ENTRIES = 3_000_000
# λ moves by this factor, at most so many times, while that gains this share of the score.
_STEP, _MOST_STEPS, _GAIN = 3.0, 10, 1e-4
# The tolerance of a fit that is only scored. It is below the sampling error of its mean loss.
_TOL = 1e-3

# Fits some rows at a λ, from a start if there is one, and judges the model.
_Try = Callable[[float, Fit | None], Trial]


def sample_size(survey: Survey) -> int:
    """The rows on which λ is searched for."""
    X = survey.sample.X
    return int(min(_SAMPLE_ENTRIES * X.shape[0] / max(X.size, X.shape[0]), survey.counts.sum()))


def tune(
    stored: Encoded, survey: Survey, method: Method, loss: Any, guess: float | None
) -> TrainerCV:
    """The search begins at `guess`, which is for `sample_size` rows, or at the automatic λ."""
    ratio, classes, weights = method.l1_ratio or 0.0, survey.target.classes, method.class_weight
    model = TrainerCV(loss, scoring=method.scoring, class_weight=weights, l1_ratio=ratio)
    if isinstance(weights, dict):
        weights = {code: weights.get(name, 1.0) for code, name in enumerate(classes)}
    base = replace(Settings.of(model, loss, 1.0), class_weight=weights, penalty=Penalty(ratio))
    training, everything = (
        PartitionedRows(
            stored.views(view), len(stored.places), weights, stored.runner, _SAMPLE_ENTRIES
        )
        for view in (encoded.training_rows, encoded.all_rows)
    )
    held_out = HeldOut(stored, classes, everything.labelling.factors, method, loss)
    with progress.meter(shows_progress()) as show:

        def fitted(title: str, rows: LabelledRows, settings: Settings, start: Fit | None) -> Fit:
            def report(stage: str, iteration: int, passes: float, objective: float) -> None:
                show(f"{title}, lam {settings.lam:g}: {passes:.0f} passes", None)

            return fit(rows, settings, start and start.model, report)

        def trial(title: str, rows: LabelledRows, lam: float, start: Fit | None) -> Trial:
            return held_out.judge(lam, fitted(title, rows, replace(base, lam=lam, tol=_TOL), start))

        if method.lam is None:
            sample = _sample(training, shares := rates(survey.counts, sample_size(survey)))
            first = guess or auto_lam.in_memory(sample, weights, ratio)
            best = _walk(partial(trial, "searching", sample), first, compiled(loss).convex)
            lam = _for_all_rows(best.lam, shares[survey.counts > 0], ratio)
            start, how = best.fit, "chosen on a sample, corrected for its size, and scored"
            del sample
        elif method.lam == "auto":
            lam, start, how = everything.automatic_lam(ratio), None, "set from the data, scored"
        else:
            lam, start, how = method.lam, None, "as given, scored"
        both = mapped.training_sets(stored, everything.rows, everything.entries)
        checked, finished = both or (training, everything)
        check = trial("checking", checked, lam, start)
        final = fitted("finishing", finished, replace(base, lam=lam), check.fit)

    coef, collapsed = final.model.new_coef()[:, stored.places], list(final.diagnostics.collapsed)
    final = Fit(
        replace(final.model, coef=coef, classes=classes, kept=None),
        replace(final.diagnostics, collapsed=tuple(classes[collapsed])),
    )
    set_fit(model.set_params(lams=[lam]), final, None)
    set_choice(model, Choice(loss, lam, check.calibration, ratio))
    advice.warn(advice.on_fit(final))
    say(f"Loss {loss}, lam {lam:g}, {how} on one held-out part.")
    reports.kept(survey.sample, method, model.coef_)
    found = metrics.of_held_out(check.logits, held_out.codes, held_out.weights)
    reports.scores("Held-out", found, classes, held_out.codes, held_out.weights)
    return model


def _sample(rows: PartitionedRows, shares: Floats) -> TrainingSet:
    tasks = thinned(rows.runner, rows.held, shares)
    parts = list(rows.runner.gather(tasks))
    codes = np.concatenate([part.codes for part in parts])
    weights = None if parts[0].weights is None else np.concatenate([p.weights for p in parts])
    return mapped.as_training_set(
        Partition(stacked([p.X for p in parts]), rows.classes, codes, weights)
    )


def _for_all_rows(lam: float, shares: Floats, l1_ratio: float) -> float:
    """From the λ of these shares of the classes' rows.

    Squares are a prior on the weights, so beside a mean loss they count less with each row. An L1
    penalty must outweigh the slopes that chance gives, and those fall with the root of the rows.
    """
    share = np.exp(np.log(shares).mean())
    return float(f"{lam * (np.sqrt(share) if l1_ratio else share):.3g}")


def _walk(trial: _Try, lam: float, is_convex: bool) -> Trial:
    """Downwards while the score rises or no weight has entered, or else upwards."""
    first = best = trial(lam, None)
    for factor in 1 / _STEP, _STEP:
        last = first
        for _ in range(_MOST_STEPS):
            # A bounded loss would stay in the minimum of a stronger penalty.
            last = trial(factor * last.lam, last.fit if is_convex or factor > 1 else None)
            if last.score > best.score + _GAIN * abs(best.score):
                best = last
            elif factor > 1 or last.fit.model.coef.any():
                break
        if best is not first:
            break
    return best
