"""All rows in memory, for work that cannot go a batch at a time. It says first what that takes."""

from collections.abc import Iterable

from quasisecant._display.messages import say
from quasisecant._files import batches
from quasisecant._files.table import Table
from quasisecant._trainer import memory
from quasisecant._trainer.available import shortfall

# The peak of an audit, over the bytes of the cells. It varies with the columns by about a half.
_GROWTH = 10
_WORTH_SAYING = 2**29


def table(parts: Iterable[Table]) -> Table:
    kept, size, is_said = [], 0, False
    for part in parts:
        kept.append(part)
        size += batches.size(part)
        need = int(_GROWTH * size / (part.progress or 1))
        if need < _WORTH_SAYING:
            continue
        amount = f"{'about' if part.progress else 'over'} {memory.spelled(need)} of memory"
        if (room := shortfall(need // 2 - size)) is not None:
            raise MemoryError(
                f"this holds all rows at once and needs {amount}, but "
                f"{memory.spelled(room.size + size)} is available {room.where}. Give it a sample "
                "of the rows. Only train, without a model of the noise, takes data of any size."
            )
        if not is_said:
            say(f"This holds all rows at once, and needs {amount}.")
        is_said = True
    return batches.joined(kept)
