"""The columns that a model was trained on, as plain data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from skboost.model.categories import Category, Lookup, Sort
from skboost.model.derived import Derivation, name_all_columns, read_derivation
from skboost.model.plain import expect, expect_keys, read_scalar, write_scalar
from skboost.model.spelling import Spelling, TagSpelling, read_spelling
from skboost.runtime.compiling.compile import Array, read_only

MAX_FEATURES = 2**24

Kind: TypeAlias = Literal[
    "number",
    "category",
    "ordered",
    "code",
    "datetime",
    "timedelta",
    "numeric_text",
    "text",
    "empty",
]
"""How a column is read.

Times become seconds, and "ordered" categories their ranks. "numeric_text" is parsed into numbers.
An "empty" column had no value in `fit`, so it may later hold values of any type. A "code" column is
categorical in an imported model that does not know all its categories: they are 0 to n - 1, and the
last stands for all others. Trees test only what is derived from "text", be it free text or tags.
"""


class _Column(NamedTuple):
    kind: Kind
    categories: tuple[Category, ...] | None
    dropped: tuple[Sort, ...] = ()  # The sorts of the categories that storage left out.


_NUMBERS = _Column("number", None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """What it takes to turn a user's table into the numbers that trees test.

    `numeric` and `from_columns` make one. Two are equal if they give trees the same numbers for a
    clean table, whatever their `labels` and `spellings`.

    Attributes
    ----------
    n_features : int
        The number of columns that trees test: the user's, and then the derived ones.
    names : tuple of str, or None
        Their names, if the table had any.
    derived : tuple of Derivation
        What computes the derived columns. `inputs` describes the others.
    zones : dict
        While a fit reads its rows, the name of the time zone of each column of times.
    labels : tuple of str, or None
        The text of column labels that are not strings, such as integers or tuples.
    spellings : dict
        For the position of each column whose text settled one, how to read its dates, amounts or
        tags.
    missing : float
        A number that stands for a missing value, besides NaN.
    sparse_means_missing : bool
        Whether a sparse matrix's absent entries are missing though zeros are not, as in a model
        that XGBoost trained.
    reads_literally : bool
        Whether a cell that is spelled otherwise than in `fit` is missing, rather than matched or
        refused, as in a model of file format 1.
    reads_like_lightgbm : bool
        Whether a category must be spelled exactly, and an array of integers is rounded to float32,
        as in a model that LightGBM trained.
    """

    __module__ = "skboost.backend"  # What pickles name.
    n_features: int
    # By ascending position, and without the plain numbers, of which a sparse table has millions.
    _columns: Mapping[int, _Column]
    names: tuple[str, ...] | None = None
    derived: tuple[Derivation, ...] = ()
    zones: Mapping[int, str] = field(default_factory=dict)
    labels: tuple[str, ...] | None = None
    spellings: Mapping[int, Spelling] = field(default_factory=dict)
    missing: float = math.nan
    sparse_means_missing: bool = False
    reads_literally: bool = False
    reads_like_lightgbm: bool = False

    @classmethod
    def numeric(
        cls, n_features: int, names: tuple[str, ...] | None = None, missing: float = math.nan
    ) -> Self:
        """Describe a table of numbers."""
        return cls.from_columns(n_features, names=names, missing=missing)

    @classmethod
    def from_columns(
        cls,
        n_features: int,
        *,
        categories: Mapping[int, tuple[Category, ...]] | None = None,
        kinds: Mapping[int, Kind] | None = None,
        names: tuple[str, ...] | None = None,
        missing: float = math.nan,
        sparse_means_missing: bool = False,
    ) -> Self:
        """Describe a table by the positions of the columns that are not plain numbers.

        `categories` also holds the levels of "ordered" columns.
        """
        if not 1 <= n_features <= MAX_FEATURES:
            raise ValueError(f"A table must have 1 to {MAX_FEATURES:,} columns, not {n_features}.")
        categories = {column: tuple(values) for column, values in (categories or {}).items()}
        all_kinds: dict[int, Kind] = {**dict.fromkeys(categories, "category"), **(kinds or {})}
        if not all(0 <= column < n_features for column in all_kinds):
            raise ValueError(f"A column's position must be from 0 to {n_features - 1}.")
        return cls(
            n_features=int(n_features),
            _columns={
                int(column): _Column(kind, categories.get(column))
                for column, kind in sorted(all_kinds.items())
                if kind != "number"
            },
            names=names,
            missing=missing,
            sparse_means_missing=sparse_means_missing,
        )

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        """Each column's `Kind`."""
        kinds: list[Kind] = ["number"] * self.n_features
        for position, column in self._columns.items():
            kinds[position] = column.kind
        return tuple(kinds)

    @cached_property
    def categories(self) -> tuple[tuple[Category, ...] | None, ...]:
        """For a categorical column, its values in the order of their codes. Otherwise None."""
        categories: list[tuple[Category, ...] | None] = [None] * self.n_features
        for position in self.codes:
            categories[position] = self._columns[position].categories
        return tuple(categories)

    @cached_property
    def levels(self) -> dict[int, tuple[Category, ...]]:
        """For the position of each "ordered" column, its values from the lowest rank up."""
        return {
            column: values or ()
            for column, (kind, values, _) in self._columns.items()
            if kind == "ordered"
        }

    @cached_property
    def lookups(self) -> dict[int, Lookup]:
        """For the position of each categorical or "ordered" column, what finds a cell's code."""
        return {
            column: Lookup(values, self.reads_literally or self.reads_like_lightgbm, dropped)
            for column, (_, values, dropped) in self._columns.items()
            if values is not None
        }

    @property
    def absent_is_missing(self) -> bool:
        """Whether the entries that a sparse matrix does not store are missing rather than zero."""
        return self.sparse_means_missing or self.missing == 0

    @cached_property
    def n_categories(self) -> Array:
        """Each column's number of categories, as int32; 0 if it is not categorical."""
        counts = np.zeros(self.n_features, np.int32)
        for column, codes in self.codes.items():
            counts[column] = len(codes)
        return read_only(counts)

    @cached_property
    def special_columns(self) -> tuple[int, ...]:
        """The positions of the columns in which a number does not simply stand for itself."""
        special = ("category", "ordered", "code", "datetime", "timedelta", "text")
        return tuple(column for column, each in self._columns.items() if each.kind in special)

    @cached_property
    def codes(self) -> dict[int, dict[Category, int]]:
        """For the position of each categorical column, the code of each of its values."""
        return {j: lookup.codes for j, lookup in self.lookups.items() if j not in self.levels}

    @cached_property
    def text_columns(self) -> dict[int, str]:
        """For the position of each "text" column, what separates its tags; "" for free text."""
        return {
            column: tags.separator
            if isinstance(tags := self.spellings.get(column), TagSpelling)
            else ""
            for column, each in self._columns.items()
            if each.kind == "text"
        }

    @property
    def inputs(self) -> Self:
        """The schema of the user's own columns."""
        return self._without_derived if self.derived else self

    @cached_property
    def _without_derived(self) -> Self:
        n_inputs = self.n_features - sum(each.n_columns for each in self.derived)
        names = self.names and self.names[:n_inputs]
        return replace(self, n_features=n_inputs, names=names, derived=())

    def with_derived(self, derived: Sequence[Derivation]) -> Self:
        """Return the schema of the user's columns and then of those that these derive."""
        inputs = self.inputs
        if not derived:
            return inputs
        return replace(
            inputs,
            n_features=inputs.n_features + sum(each.n_columns for each in derived),
            names=inputs.names and name_all_columns(inputs.names, derived),
            derived=tuple(derived),
        )

    def locate_derived(self) -> Iterator[tuple[Derivation, range]]:
        """Yield each derivation, and the positions of its columns."""
        columns = range(self.inputs.n_features)
        for derivation in self.derived:
            columns = range(columns.stop, columns.stop + derivation.n_columns)
            yield derivation, columns

    def select(self, positions: Sequence[int]) -> Self:
        """Describe a table that holds some of these columns as they are, without their names."""
        columns = {new: self._columns[j] for new, j in enumerate(positions) if j in self._columns}
        spellings = {
            new: self.spellings[j] for new, j in enumerate(positions) if j in self.spellings
        }
        return replace(
            self,
            n_features=len(positions),
            _columns=columns,
            names=None,
            derived=(),
            zones={},
            labels=None,
            spellings=spellings,
        )

    def with_columns(
        self,
        kinds: Mapping[int, Kind],
        categories: Mapping[int, tuple[Category, ...]],
        dropped: Mapping[int, tuple[Sort, ...]] | None = None,
    ) -> Self:
        """Return a copy in which the columns of `kinds` are read otherwise."""
        changed = {
            column: _Column(kind, categories.get(column), (dropped or {}).get(column, ()))
            for column, kind in kinds.items()
        }
        columns = sorted({**self._columns, **changed}.items())
        return replace(self, _columns={j: each for j, each in columns if each.kind != "number"})

    def extends(self, earlier: "Schema") -> bool:
        """Say whether every code of an earlier schema keeps its meaning in this one.

        Categories and levels may have been appended, and an "empty" column may have any kind.
        """
        if replace(self, _columns={}) != replace(earlier, _columns={}):
            return False
        for position in {*self._columns, *earlier._columns}:
            new, old = (each._columns.get(position, _NUMBERS) for each in (self, earlier))
            if new.kind in ("category", "ordered"):
                new = _Column(new.kind, (new.categories or ())[: len(old.categories or ())])
            if old.kind != "empty" and new != old._replace(dropped=()):
                return False
        return True

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as data that strict JSON keeps exactly."""
        data = self._describe_numbers()
        if self.labels is not None:
            data["labels"] = list(self.labels)
        if self.spellings:
            data["spellings"] = [
                {"position": column, **spelling._asdict()}
                for column, spelling in sorted(self.spellings.items())
            ]
        return data

    def _describe_numbers(self) -> dict[str, Any]:
        if self.derived:
            return self.inputs._describe_numbers() | {
                "derived": [d.to_dict() for d in self.derived]
            }
        return {
            "n_features": self.n_features,
            "names": None if self.names is None else list(self.names),
            "missing": write_scalar(self.missing),
            "sparse_means_missing": self.sparse_means_missing,
            "reads_literally": self.reads_literally,
            "columns": [
                {
                    "position": column,
                    "kind": kind,
                    "categories": None if values is None else [write_scalar(v) for v in values],
                }
                | ({"dropped": list(dropped)} if dropped else {})
                for column, (kind, values, dropped) in self._columns.items()
            ],
        } | ({"reads_like_lightgbm": True} if self.reads_like_lightgbm else {})

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """Check and rebuild what `to_dict` returned; raise ValueError if it is malformed."""
        data = {"reads_literally": True} | expect(data, dict, "The schema")
        is_literal = data.pop("reads_literally")
        labels, spellings = data.pop("labels", None), data.pop("spellings", [])
        derived = data.pop("derived", [])
        reads_like_lightgbm = data.pop("reads_like_lightgbm", False)
        _require(type(reads_like_lightgbm) is bool, "reads_like_lightgbm must be true or false")
        n_features, names, missing, sparse_means_missing, columns = _fields(
            data, "n_features", "names", "missing", "sparse_means_missing", "columns"
        )
        _require(type(is_literal) is bool, "reads_literally must be true or false")
        _require(type(sparse_means_missing) is bool, "sparse_means_missing must be true or false")
        _require(type(n_features) is int, "n_features must be an integer")
        _require(isinstance(columns, list), "columns must be a list")
        missing = read_scalar(missing)
        _require(
            type(missing) is float or (type(missing) is int and abs(missing) < 2**1023),
            "missing must be a number",
        )
        kinds, categories, dropped = _read_columns(columns, n_features)
        schema = cls.from_columns(
            n_features,
            names=_read_names(names, n_features),
            missing=float(missing),
            sparse_means_missing=sparse_means_missing,
        ).with_columns(kinds, categories, dropped)
        return replace(
            schema,
            reads_literally=is_literal,
            reads_like_lightgbm=reads_like_lightgbm,
            labels=_read_labels(labels, n_features),
            spellings=_read_spellings(spellings, schema),
        ).with_derived(_read_derived(derived, schema))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self._describe_numbers() == other._describe_numbers()

    def __hash__(self) -> int:
        return hash((self.n_features, self.names))

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_dict, (self.to_dict(),)


def _read_names(names: Any, n_features: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    _require(
        isinstance(names, list)
        and all(isinstance(name, str) for name in names)
        and len(set(names)) == len(names) == n_features,
        f"names must be {n_features} distinct strings",
    )
    return tuple(names)


def _read_labels(labels: Any, n_features: int) -> tuple[str, ...] | None:
    if labels is None:
        return None
    _require(
        isinstance(labels, list)
        and all(isinstance(label, str) for label in labels)
        and len(labels) == n_features,
        f"labels must be {n_features} strings",
    )
    return tuple(labels)


def _read_spellings(entries: Any, schema: Schema) -> dict[int, Spelling]:
    spellings = {}
    for entry in expect(entries, list, "The schema's spellings"):
        fields = dict(expect(entry, dict, "A spelling"))
        column = fields.pop("position", None)
        _require(
            type(column) is int and 0 <= column < schema.n_features and column not in spellings,
            "a spelling's position is repeated or out of range",
        )
        spelling = read_spelling(fields, schema.kinds[column])
        _require(spelling is not None, f"the spelling of column {column} does not suit its kind")
        assert spelling is not None
        spellings[column] = spelling
    return spellings


def _read_derived(entries: Any, schema: Schema) -> list[Derivation]:
    derived = list(map(read_derivation, expect(entries, list, "The schema's derived columns")))
    for each in derived:
        _require(
            all(
                0 <= source < schema.n_features
                and each.reads_text == (schema.kinds[source] == "text")
                for source in each.sources
            ),
            f"a derivation of kind {each.kind!r} does not suit its sources",
        )
    return derived


def _read_columns(
    columns: list[Any], n_features: int
) -> tuple[dict[int, Kind], dict[int, tuple[Category, ...]], dict[int, tuple[Sort, ...]]]:
    kinds: dict[int, Kind] = {}
    categories, dropped = {}, {}
    for entry in columns:
        column, kind, values, sorts = _fields(
            {"dropped": []} | expect(entry, dict, "The schema"),
            "position",
            "kind",
            "categories",
            "dropped",
        )
        _require(
            type(column) is int and 0 <= column < n_features and column not in kinds,
            "a column's position is repeated or out of range",
        )
        _require(kind in get_args(Kind), f"column {column} is of an unknown kind")
        _require(
            isinstance(values, list) if kind in ("category", "ordered", "code") else values is None,
            f"the categories of column {column} do not suit its kind",
        )
        _require(
            isinstance(sorts, list)
            and all(sort in get_args(Sort) and kind in ("category", "ordered") for sort in sorts),
            f"the dropped categories of column {column} are of an unknown sort",
        )
        kinds[column], dropped[column] = kind, tuple(sorts)
        if values is not None:
            values = categories[column] = tuple(map(read_scalar, values))
            _require(
                all(isinstance(value, Category) and value == value for value in values)
                and len(set(values)) == len(values),
                f"the categories of column {column} must be distinct strings or numbers",
            )
            _require(
                kind != "code" or values == tuple(range(max(len(values), 1))),
                f"the codes of column {column} must count from 0",
            )
    return kinds, categories, dropped


def _fields(data: Any, *names: str) -> list[Any]:
    expect_keys(data, "The schema", names)
    return [data[name] for name in names]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"The model's schema is malformed: {problem}.")
