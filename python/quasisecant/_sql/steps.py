"""A query as a chain of steps, each of which computes a few columns from those of the last."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from quasisecant._sql.dialects import Dialect
from quasisecant._sql.syntax import Node, formula, identifier, literal

# PostgreSQL selects at most 1,664 columns, and SQLite 2,000.
MOST_COLUMNS = 1600
# The name of the user's table within the query, and that of the column that numbers its rows.
_SOURCE, _ROW = "input_rows", "row_place"

# A formula, or its tree.
Value = str | Node


class Lookup(NamedTuple):
    """A table of constants. Its first column is a key, which no two rows share."""

    name: str
    rows: Sequence[Sequence[Any]]
    key: str
    """The formula whose value is looked up."""

    def column(self, place: int, otherwise: str) -> str:
        """The formula for the value in a row's entry, from 1, or for `otherwise` if it has none."""
        return f"COALESCE({self.name}.column{place + 1}, {otherwise})" if self.rows else otherwise


def cell(column: str) -> Node:
    """With its table's name, or SQLite would take a column that is absent for a text."""
    return exp.Column(this=identifier(column), table=exp.to_identifier(_SOURCE))


class Steps:
    def __init__(self, table: Sequence[str], cells: Mapping[str, Node], dialect: Dialect) -> None:
        """The first step has these formulas of the table's cells."""
        self.dialect, self._ctes, self._steps, self._lookups = dialect, list[Node](), 0, 0
        # No name of ours may hide the user's table.
        self._prefix = "scoring" if table[-1].lower().startswith("model") else "model"
        parts = dict(zip(("this", "db", "catalog"), map(identifier, reversed(table)), strict=False))
        source = exp.Table(**parts, alias=exp.TableAlias(this=exp.to_identifier(_SOURCE)))
        # Joins shuffle the rows. A warehouse's have no order, and numbering them would be slow.
        numbers = {_ROW: "ROW_NUMBER() OVER ()"} if dialect.is_tested else {}
        self._columns = list[str]()
        self._add({**numbers, **cells}, source, [])

    def lookup(self, rows: Sequence[Sequence[Any]], key: str) -> Lookup:
        self._lookups += 1
        return Lookup(f"{self._prefix}_lookup_{self._lookups}", rows, key)

    def add(
        self,
        columns: Mapping[str, Value],
        lookups: Iterable[Lookup] = (),
        drop: Collection[str] = (),
    ) -> None:
        """A step that adds or replaces these columns, and hands on all others but `drop`."""
        source = exp.table_(self._ctes[-1].alias)
        kept = {name: exp.column(name) for name in self._columns if name not in drop}
        self._add({**kept, **columns}, source, [self._join(each) for each in lookups if each.rows])

    def _add(self, columns: Mapping[str, Value], source: Node, joins: list[Node]) -> None:
        self._columns = list(columns)
        select = _select({name: exp.to_identifier(name) for name in columns}, columns, source)
        select.set("joins", joins)
        if self.dialect.inlines_steps:
            select.offset(0, copy=False)
        if self.dialect.name == "sqlite":  # Its OFFSET needs a LIMIT, and this one is none.
            select.limit(-1, copy=False)
        self._steps += 1
        self._define(f"{self._prefix}_step_{self._steps}", select)

    def _join(self, lookup: Lookup) -> Node:
        # SQLite cannot name the columns of VALUES, and gives them these names.
        names = [f"column{place + 1}" for place in range(len(lookup.rows[0]))]
        columns = [] if self.dialect.name == "sqlite" else list(map(exp.to_identifier, names))
        values = exp.Values(
            expressions=[exp.Tuple(expressions=list(map(literal, row))) for row in lookup.rows],
            alias=exp.TableAlias(this=exp.to_identifier("entries"), columns=columns),
        )
        self._define(lookup.name, exp.select(*names).from_(values, copy=False))
        condition = formula(f"{lookup.name}.column1 = {lookup.key}")
        return exp.Join(this=exp.table_(lookup.name), on=condition, side="LEFT")

    def _define(self, name: str, select: Node) -> None:
        self._ctes.append(exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(name))))

    def query(self, outputs: Mapping[str, Value]) -> str:
        """The text of the SELECT of these columns, under the user's names for them."""
        names = {name: identifier(name) for name in outputs}
        select = _select(names, outputs, exp.table_(last := self._ctes[-1].alias))
        if _ROW in self._columns:
            select.order_by(f"{last}.{_ROW}", dialect=self.dialect.name, copy=False)
        # One line for each step. sqlglot's own layout would indent the line breaks in a name.
        steps = ",\n".join(cte.sql(self.dialect.name, copy=False) for cte in self._ctes)
        return f"WITH\n{steps}\n{select.sql(self.dialect.name, copy=False)}"


def _select(names: Mapping[str, Node], columns: Mapping[str, Value], source: Node) -> Node:
    if len(columns) > MOST_COLUMNS:
        raise ValueError(
            f"the model is too large for a query: a step needs {len(columns):,} columns, and "
            f"databases allow about {MOST_COLUMNS:,}. Train with --l1-ratio, or with fewer "
            "columns, pairs or classes."
        )
    trees = {
        name: formula(each) if isinstance(each, str) else each for name, each in columns.items()
    }
    selected = [
        tree if tree == exp.Column(this=names[name]) else exp.Alias(this=tree, alias=names[name])
        for name, tree in trees.items()
    ]
    return exp.Select(expressions=selected).from_(source, copy=False)
