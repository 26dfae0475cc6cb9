"""The statements that every run makes, written with the ORM and compiled to SQL only once.

Building and compiling a queryset costs several times what running it does, and a run makes dozens.
This is the one module that relies on Django's private API, so its tests compare it with the ORM.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, wraps
from operator import itemgetter
from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import FETCH_ONE, Expression, Field, Model, QuerySet, Value
from django.db.models.query import (
    FlatValuesListIterable,
    ModelIterable,
    ValuesListIterable,
    get_related_populators,
)
from django.db.models.sql import DeleteQuery, UpdateQuery

SHAPES = 200


class Update(NamedTuple):
    rows: QuerySet[Any]
    values: Mapping[str, object]


def query[**Given, Row](
    build: Callable[Given, QuerySet[Any, Row]],
) -> Callable[Given, list[Row]]:
    """Make a function that returns a queryset, of models or a `values_list`, return its rows.

    `build` runs once for each shape of its arguments. It gets True and false values (None, 0, "")
    as they are. For other values, also inside lists and tuples, it gets placeholders that it can
    only pass to the ORM. It must read nothing else that changes, such as the clock.
    """
    return _compiled(build, _Select)


def update[**Given](build: Callable[Given, Update]) -> Callable[Given, int]:
    """Like `query`, for an UPDATE. Returns how many rows it changed."""
    return _compiled(build, _Update)


def delete[**Given](build: Callable[Given, QuerySet[Any]]) -> Callable[Given, int]:
    """Like `update`, for rows that no other row refers to."""
    return _compiled(build, _Delete)


def insert[Row: Model](*rows: Row) -> None:
    """`bulk_create`, for a few rows."""
    if not rows:
        return
    connection, meta = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    sql, fields = _insert_sql(type(rows[0]), len(rows))
    values = [f.get_db_prep_save(f.pre_save(row, True), connection) for row in rows for f in fields]
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        if meta.auto_field:
            # Ids are handed out in the order of the rows, but may be returned in any.
            for row, (pk,) in zip(rows, sorted(cursor.fetchall()), strict=True):
                row.pk = pk
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def save(row: Model, *names: str) -> None:
    """`row.save(update_fields=names)`."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _save_sql(type(row), names)
    values = [f.get_db_prep_save(getattr(row, f.attname), connection) for f in fields]
    with connection.cursor() as cursor:
        cursor.execute(sql, values)


@cache
def _insert_sql(model: type[Model], count: int) -> tuple[str, list[Field[Any, Any]]]:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    rows = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * count)
    returning = f' RETURNING "{meta.pk.column}"' if meta.auto_field else ""
    return f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {rows}{returning}', fields


@cache
def _save_sql(model: type[Model], names: tuple[str, ...]) -> tuple[str, list[Field[Any, Any]]]:
    meta = model._meta
    fields = [{field.name: field for field in meta.concrete_fields}[name] for name in names]
    columns = ", ".join(f'"{field.column}" = %s' for field in fields)
    sql = f'UPDATE "{meta.db_table}" SET {columns} WHERE "{meta.pk.column}" = %s'
    return sql, [*fields, meta.pk]


class _Slot(Expression):
    """Stands in the SQL's parameters for the argument at `place`."""

    def __init__(self, place: int, field: Field[Any, Any]) -> None:
        super().__init__(field)
        self.place = place

    def as_sql(self, compiler: object, connection: object) -> tuple[str, tuple[Any]]:
        return "%s", (self,)

    def __str__(self) -> str:
        # Or the statement would silently look for this object's description.
        raise TypeError("A placeholder is not text, and cannot be in a foreign key's `__in`.")


class _Statement:
    nothing: Callable[[], object] = int
    """Makes the result of a statement that no row can match, as with `pk__in=[]`."""
    sql: str
    parameters: Sequence[Any]

    def run(self, values: list[Any]) -> Any:
        connection = connections[DEFAULT_DB_ALIAS]
        parameters = [
            one.output_field.get_db_prep_value(values[one.place], connection)
            if type(one) is _Slot
            else one
            for one in self.parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, parameters)
            return self.read(cursor)

    def read(self, cursor: Any) -> Any:
        return cursor.rowcount


class _Update(_Statement):
    def __init__(self, wanted: Update) -> None:
        change: Any = wanted.rows.query.chain(UpdateQuery)
        change.add_update_values(wanted.values)
        self.sql, self.parameters = change.get_compiler(DEFAULT_DB_ALIAS).as_sql()


class _Delete(_Statement):
    def __init__(self, rows: QuerySet[Any]) -> None:
        removal = rows.query.chain(DeleteQuery)
        self.sql, self.parameters = removal.get_compiler(DEFAULT_DB_ALIAS).as_sql()


class _Select(_Statement):
    nothing = list

    def __init__(self, rows: Any) -> None:
        makers: dict[type, Callable[[Any], Any]] = {
            ModelIterable: self._instance,
            ValuesListIterable: tuple,
            FlatValuesListIterable: itemgetter(0),
        }
        if rows._iterable_class not in makers or rows._prefetch_related_lookups:
            raise TypeError("Only models and plain or flat values_list can be compiled.")
        self.make_row = makers[rows._iterable_class]
        self.compiler = compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.parameters = compiler.as_sql()
        columns = [column for column, *_ in compiler.select]
        self.converters = compiler.get_converters(columns)
        self.model = rows.model
        if rows._iterable_class is ModelIterable:
            self.names = [columns[at].target.attname for at in compiler.klass_info["select_fields"]]
            self.related = get_related_populators(
                compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS, FETCH_ONE
            )

    def read(self, cursor: Any) -> list[Any]:
        rows = self.compiler.apply_converters(cursor.fetchall(), self.converters)
        return list(map(self.make_row, rows))

    def _instance(self, row: Sequence[Any]) -> Model:
        instance: Model = self.model.from_db(DEFAULT_DB_ALIAS, self.names, row[: len(self.names)])
        for related in self.related:
            related.populate(row, instance)
        for name, at in self.compiler.annotation_col_map.items():
            setattr(instance, name, row[at])
        return instance


def _compiled(build: Callable[..., Any], kind: Any) -> Callable[..., Any]:
    statements: dict[object, _Statement] = {}

    @wraps(build)
    def run(*given: object, **named: object) -> Any:
        values: list[object] = []
        shape = (*named, *(_shape(one, values) for one in (*given, *named.values())))
        if not (statement := statements.get(shape)):
            slots = (_Slot(place, Value(value).output_field) for place, value in enumerate(values))
            built = build(
                *[_filled(one, slots) for one in given],
                **{name: _filled(one, slots) for name, one in named.items()},
            )
            if len(statements) == SHAPES:
                statements.clear()
            try:
                statement = statements[shape] = kind(built)
            except EmptyResultSet:
                return kind.nothing()
        return statement.run(values)

    return run


def _is_constant(given: object) -> bool:
    """A placeholder is always true, so `build` must see the real value to branch on it."""
    return given is True or not given


def _shape(given: object, values: list[object]) -> object:
    if _is_constant(given):
        return repr(given)
    if isinstance(given, list | tuple):
        return tuple(_shape(item, values) for item in given)
    values.append(given)
    return type(given)


def _filled(given: Any, slots: Iterator[_Slot]) -> object:
    if _is_constant(given):
        return given
    if not isinstance(given, list | tuple):
        return next(slots)
    items = [_filled(item, slots) for item in given]
    named: Any = type(given)
    return named(*items) if hasattr(given, "_fields") else named(items)
