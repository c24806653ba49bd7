"""Selection of a table's columns by name."""

from collections import defaultdict
from collections.abc import Sequence

from mlpcli.common.diagnostics import Message, MlpError, Option, create_notice, render_message
from mlpcli.common.formatting import format_count, format_names, quote_value, suggest_closest_match
from mlpcli.common.names import normalize_name
from mlpcli.tables.options import ColumnOptions
from mlpcli.tables.table import Table

_INDEX_NAMES = ("", "Unnamed: 0")


def find_columns(table: Table, names: Sequence[str]) -> list[int]:
    """Return the index of each of `names`, ignoring letter case, outer spaces and Unicode form."""
    if not names:
        return []
    indices = defaultdict(list)
    for index, column in enumerate(table.columns):
        indices[normalize_name(column)].append(index)
    matches = [indices.get(normalize_name(name), []) for name in names]
    if absent := [name for name, found in zip(names, matches, strict=True) if not found]:
        hint = t"the columns have no names; add a header, or use their numbers, as in {Option('columns', '1,2,3')}"
        raise MlpError(
            f"no column is named {format_names(absent)}",
            location=table.name,
            found=format_names(table.columns),
            hint=suggest_closest_match(absent[0], table.columns[:1000]) if table.has_header else hint,
        )
    for name, found in zip(names, matches, strict=True):
        if len(found) > 1:
            raise MlpError(
                f"more than one column is named {quote_value(name)}",
                location=table.name,
                found="columns " + " and ".join(str(index + 1) for index in found[:5]),
                hint="rename all but one",
            )
    return [found[0] for found in matches]


def find_listed_columns(table: Table, values: Sequence[str]) -> list[int]:
    """Return the indices for an option, each of whose `values` is a name or a comma-separated list of names."""
    known = set(map(normalize_name, table.columns)) if values else set()
    names = [name for value in values for name in ([value] if normalize_name(value) in known else value.split(","))]
    return find_columns(table, [name for name in names if name.strip()])


def find_index_columns(table: Table) -> list[int]:
    """Return the columns in which pandas or R wrote row labels."""
    header = table.header
    unnamed = [0] if table.has_header and any(header[1:]) and header[0] in _INDEX_NAMES else []
    levels = [index for index, name in enumerate(header) if name.startswith("__index_level_")]
    return sorted({*unnamed, *levels, *table.row_label_indices})


def find_input_columns(
    table: Table, inputs: int | Sequence[str], options: ColumnOptions, reserved: Sequence[int] = ()
) -> list[int]:
    """Return the indices of a model's `inputs`, in order, and add a notice for the columns that are left out.

    `reserved` holds columns that have another role, such as the target.
    """
    count = inputs if isinstance(inputs, int) else len(inputs)
    dropped = find_listed_columns(table, options.drop)
    excluded = {*dropped, *find_listed_columns(table, options.keep), *reserved}
    if options.columns:
        chosen = find_listed_columns(table, options.columns)
    elif isinstance(inputs, int):
        chosen = _find_counted_inputs(table, excluded)
    else:
        chosen = find_columns(table, inputs)
        used = excluded.union(chosen, table.row_label_indices)
        if unused := [name for index, name in enumerate(table.columns) if index not in used]:
            table.diagnostics.append(create_notice(f"not used by the model: {format_names(unused)}"))
    if needed := [table.columns[index] for index in sorted(set(dropped).intersection(chosen))]:
        raise MlpError(t"{Option('drop')} names an input of the model: {format_names(needed)}", location=table.name)
    if len(chosen) != count:
        raise create_column_count_error(table, count, chosen)
    return chosen


def create_column_count_error(table: Table, count: int, chosen: Sequence[int], hint: Message | None = None) -> MlpError:
    """Report that the `chosen` column indices are not the `count` that a network takes."""
    found = f"{len(chosen):,}"
    if table.has_header or len(chosen) != len(table.columns):
        found += f" ({format_names([table.columns[index] for index in chosen])})" if chosen else ""
        found += "".join(f"; {render_message(notice.message)}" for notice in table.diagnostics)
    columns, drop, keep = Option("columns"), Option("drop"), Option("keep")
    return MlpError(
        "the columns do not match the network's inputs",
        location=table.name,
        expected=format_count(count, "column"),
        found=found,
        hint=hint or t"choose the inputs with {columns}, exclude others with {drop} or {keep}, or change `inputs`",
    )


def _find_counted_inputs(table: Table, excluded: set[int]) -> list[int]:
    row_labels = [index for index in find_index_columns(table) if index not in excluded]
    remaining = set(range(len(table.columns))).difference(excluded, row_labels)
    texts = sorted(filter(table.is_text_column, remaining))
    for reason, indices in (("an index", row_labels), ("text", texts)):
        if names := [table.columns[index] for index in indices]:
            table.diagnostics.append(create_notice(f"left out as {reason}: column {format_names(names)}"))
    return sorted(remaining.difference(texts))
