"""The command audit."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.types import Floats
from quasisecant._display.messages import say
from quasisecant._encoder.column import Kind
from quasisecant._files import output
from quasisecant._files.errors import UsageError
from quasisecant._files.options import Source
from quasisecant._files.sheets import with_one_type
from quasisecant._relabeler.estimator import required_findings
from quasisecant._relabeler.review import checklist, page
from quasisecant._search.audit import audit as judge_labels
from quasisecant._serving.overwriting import require_apart
from quasisecant._trainer.model import winners
from quasisecant._workflows import concluding, datasets, fitting, reports, terms
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import ExtraLabels, Method, Roles


class Outputs(NamedTuple):
    path: Path | None
    report: Path | None
    corrected: Path | None
    verify: int | None
    keep: Sequence[str]


class Judgement(NamedTuple):
    """Of the labelled rows. The labels are codes of the model's classes."""

    model: Any
    given: NDArray[Any]
    suggested: NDArray[Any]
    suspicion: Floats


def audit(
    source: Source, roles: Roles, extra: ExtraLabels, method: Method, wanted: Outputs
) -> None:
    relabel = method.relabels(True, verify=wanted.verify, report=wanted.report, **vars(extra))
    if source.kind == "libsvm":
        source.refuse_names(wanted.keep)
        if wanted.corrected:
            raise ValueError(
                f"--corrected adds a column to a table, and {str(source.path)!r} is read as LIBSVM "
                "text. If it is a table, give --format."
            )
    _check_outputs(wanted, [source.path, *extra.verified])
    with ExitStack() as files:
        sheet = files.enter_context(output.sheet(wanted.path))
        report = wanted.report and files.enter_context(output.destination(wanted.report))
        corrected = wanted.corrected and files.enter_context(output.sheet(wanted.corrected))
        data = datasets.read(source, roles, extra, method.curves)
        table, method = data.table, fitting.checked(method, data)
        kept = {name: table.require(name) for name in wanted.keep}
        reports.describe(data, method.class_weight)
        data = terms.added(data, method)
        judged = _by_relabeler(data, method) if relabel else _by_search(data, method)
        if wanted.verify or report:
            count, columns = wanted.verify or page.ROWS, (list(kept.values()), _content(data))
            found = required_findings(judged.model)
            rows = checklist.of(
                found,
                judged.model.classes_,
                count,
                table,
                *columns,
                data.rows,
                np.unique(data.firsts),
            )
            if report:
                step = _next_step(source, roles, extra, method.class_weight)
                report.write(page.render(found, rows, source.path.name, step))
        if wanted.verify:
            sheet.write(rows.columns())
            say(
                f"Rows to check: {len(rows.rows):,}. Put each one's true class in the column "
                "'verified', and give the file to audit or train with --verified."
                if len(rows.rows)
                else "No row is left to check."
            )
        else:
            sheet.write(_ranking(data, kept, judged))
        if corrected:
            corrected.write(_corrected(data, judged))


def _check_outputs(wanted: Outputs, inputs: list[Path]) -> None:
    paths = [wanted.path or Path("-"), wanted.report, wanted.corrected]
    if paths.count(Path("-")) > 1:
        raise UsageError("two outputs would go to standard output; name a file for one")
    require_apart(paths, inputs)


def _next_step(source: Source, roles: Roles, extra: ExtraLabels, class_weight: Any) -> str:
    """The command that trains on the page's download, and reads the data as this one did."""
    words = ["quasisecant", "train", str(source.path)]
    for name, given in (asdict(source) | vars(roles) | vars(extra)).items():
        flag = f"--{'class' if name == 'classes' else name.replace('_', '-')}"
        if isinstance(given, bool):
            words.append(flag if given else f"--no-{name}")
        elif given is not None and name != "path":
            values = given if isinstance(given, tuple) else [given]
            words += [word for value in values for word in (flag, str(value))]
    if isinstance(class_weight, dict):
        words += [f"--class-weight={name}={factor!r}" for name, factor in class_weight.items()]
    elif class_weight:
        words += ["--class-weight", class_weight]
    return shlex.join([*words, "--verified", page.DOWNLOAD, "-o", "model.json"])


def _by_relabeler(data: Training, method: Method) -> Judgement:
    model = fitting.relabel(data, method)
    found = required_findings(model)
    given, basis = found.given, "as the verified rows calibrate it"
    if found.intervals is None:
        basis = "if the true classes follow a linear model. Use it to rank the rows"
    say(f"Suspicion is Relabeler's chance that a label is wrong, {basis}.")
    return Judgement(model, given, model.label_proba_.argmax(axis=1), model.suspicion_)


def _by_search(data: Training, method: Method) -> Judgement:
    folds = Folds.of(data, fitting.FOLDS)
    found = fitting.with_flips(fitting.choose(folds.data, folds.folds, method), method)
    model = concluding.conclude(data, method, fitting.finish(found, method).of_folds(folds, found))
    # Of a row that was cut into pieces, the first stands for all.
    audited, first = judge_labels(found, found.data), np.unique(folds.data.rows, True)[1]
    given, suggested = data.targets.codes, winners(audited.logits[first])
    say(
        f"Rows are ranked by the held-out probabilities at lam {audited.lam:g}, "
        f"which disagree with {np.sum(given != suggested):,} labels. Suspicion is TrainerCV's "
        "chance that a row like this one gets another label, by overlap or by error. Without "
        "--loss and --lam, it is Relabeler's chance that the label is wrong."
    )
    return Judgement(model, given, suggested, audited.suspicion[first])


def _ranking(data: Training, kept: dict[str, int], judged: Judgement) -> dict[str, Any]:
    order = np.argsort(-judged.suspicion, kind="stable")
    order = order[judged.given[order] >= 0]
    columns = {
        "row": data.rows[order] + 1,
        "given": output.labels(judged.model.classes_, judged.given[order]),
        "suggested": output.labels(judged.model.classes_, judged.suggested[order]),
        "suspicion": judged.suspicion[order],
    }
    cells = {name: data.table.cells(place).take(data.rows[order]) for name, place in kept.items()}
    return output.after_kept(cells, columns)


def _content(data: Training) -> list[int]:
    """The features and the ids. An ignored column may give the answer away."""
    ids = Kind.ID, Kind.ROW_NUMBER, Kind.ITEM
    return [i for i, each in enumerate(data.readings) if each.column or each.kind in ids] or [0]


def _corrected(data: Training, judged: Judgement) -> list[tuple[str, Any]]:
    """A row without a label gets the model's prediction."""
    table = data.table
    codes = np.empty(len(table), np.intp)
    codes[data.rows] = judged.suggested
    if data.unlabelled is not None:
        others = np.delete(np.arange(len(table)), data.rows)
        codes[others] = winners(judged.model.decision_function(data.unlabelled))
    names = ["" if table.is_nameless(i) else name for i, name in enumerate(table.names)]
    columns = [(name, with_one_type(table.cells(place))) for place, name in enumerate(names)]
    name = checklist.unused("suggested", table.names)
    say(f"The corrected data has the suggested labels in its column {name!r}.")
    if not (data.known.verified >= 0).any():
        say("No row is verified, so a suggestion that differs from its label is only a dispute.")
    return [*columns, (name, output.labels(judged.model.classes_, codes[data.firsts]))]
