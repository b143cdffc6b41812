"""The check that a command's outputs destroy nothing that it reads, or that a person has typed."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from quasisecant._files.errors import UsageError
from quasisecant._relabeler.review import check_files


def require_apart(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that would overwrite each other, an input, or a person's answers."""
    named = [path.resolve() for path in outputs if path is not None and str(path) != "-"]
    if len(set(named)) < len(named):
        raise UsageError("two outputs name one file")
    existing = []
    for path in inputs:
        with suppress(OSError):
            existing.append(os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat())
    for output in filter(Path.is_file, named):
        places = [place.stat() for place in (output, *output.parents)]
        if any(os.path.samestat(place, each) for place in places for each in existing):
            raise UsageError("the output would overwrite an input")
        if check_files.may_hold_answers(output):
            raise UsageError(
                f"the output would overwrite the answers in {output.name!r}. Name another file, "
                "and give that one to --verified."
            )
