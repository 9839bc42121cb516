"""What the cells of text elements mean: `name=value`, a range, or a level of a hierarchy."""

from minerule_sql.binder.query import MINED_CELLS, Attribute, Bins, Hierarchy
from minerule_sql.binder.types import FLOATS, bound_type, is_number, outgrows_bounds, unrounded_cast
from minerule_sql.encode.groups import pooled
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import literal, text_list
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import ascending, lines, listed, union
from minerule_sql.steps import Create, Steps

_BOUND = r"regexp_replace({}.cut::VARCHAR, '(\.\d*[1-9])0+$|\.0+$', '\1')"
RANGE_TEXT = (  # from the cuts that `join_bounds` gives
    f"coalesce('[' || {_BOUND.format('low')}, '(-inf') || ',' "
    f"|| coalesce({_BOUND.format('high')}, 'inf') || ')'"
)


def cells(encoding: Encoding, attribute: Attribute | None = None) -> str:
    """The distinct values of text elements, taken apart into `attribute` and `cell`."""
    columns = [e.column for e in encoding.source.distinct_elements if e.attributes]
    whole = f"coalesce({listed(columns)})"
    split = lines(
        f"(SELECT *, split_part({whole}, '=', 1)::INTEGER AS attribute,",
        f"        substr({whole}, strpos({whole}, '=') + 1) AS cell",
        f" FROM {encoding.table('values')} WHERE attribute",
        f" {f'= {attribute.number}' if attribute else 'IS NOT NULL'})",
    )
    collated = [a for a in encoding.source.attributes if a.collation and attribute in (a, None)]
    if not collated:
        return split
    # Of the spellings that a column's collation equates, the shortest and then the least is shown.
    cases = " ".join(
        f"WHEN {a.number} THEN arg_min(cell, (strlen(cell), encode(cell))) "
        f"OVER (PARTITION BY attribute, {collated_as(a, 'cell')})"
        for a in collated
    )
    return f"(SELECT * REPLACE (CASE attribute {cases} ELSE cell END AS cell) FROM {split})"


def collated_as(attribute: Attribute, text: str) -> str:
    return f"cast_to_type({text}, ({attribute.collation}))"


def cells_once(encoding: Encoding, attribute: Attribute) -> str:
    """The cells to cut. They are from one side only, since both may have the attribute."""
    elements = encoding.source.distinct_elements
    first = next(at for at, element in enumerate(elements, 1) if attribute in element.attributes)
    return pooled(encoding, f"(FROM {cells(encoding, attribute)} WHERE element = {first})")


def _meaning(
    name: str, text: str, source: str, level: str = "NULL", height: int = 0, bin_: str = "NULL"
) -> str:
    return lines(
        f"SELECT c.*, {name} || '=' || {text} AS label, {text} AS text,",
        f"       {level}::VARCHAR AS level, {height} AS height, false AS merged,",
        f"       {bin_}::INTEGER AS bin",
        f"FROM {source}",
    )


def meanings(encoding: Encoding) -> str:
    """Each cell beside each item that it gives."""
    attributes = encoding.source.attributes
    selects = []
    if plain := [a for a in attributes if not a.bins and not a.hierarchies]:
        numbers, names = [a.number for a in plain], text_list(a.name for a in plain)
        named = f"SELECT unnest({numbers}) AS number, unnest({names}) AS name"
        source = f"{cells(encoding)} c JOIN ({named}) a ON a.number = c.attribute"
        select = _meaning("a.name", "c.cell", source)
        if present := [a.number for a in plain if a.present]:
            bare = f"CASE WHEN attribute IN {present} THEN label[:-2] ELSE label END"
            select = f"SELECT * REPLACE ({bare} AS label) FROM ({select})"
        selects.append(select)
    for attribute in attributes:
        if attribute.bins:
            selects.append(_bin_meanings(encoding, attribute, attribute.bins))
        if attribute.given_ranges:
            selects.append(_given_range_meanings(encoding, attribute))
        selects += _level_meanings(encoding, attribute)
    return union(selects)


def cuts_table(encoding: Encoding, attribute: Attribute) -> str:
    return encoding.table(f"cuts{attribute.number}")


def cuts(encoding: Encoding, attribute: Attribute, bins: Bins) -> str:
    """Each partition's cuts, numbered from 1. Bin i starts at cut i."""
    if _is_wide(attribute, bins):
        return _wide_cuts(encoding, attribute, bins)
    kind, count = bins.bound_type, bins.count
    seen = f"(SELECT part, cell::{kind} AS x, n FROM {cells_once(encoding, attribute)})"
    if bins.method == "cuts":
        given = listed(f"CAST({cut} AS {kind})" for cut in bins.cuts)
        found = f"SELECT part, unnest([{given}]) AS cut FROM (SELECT DISTINCT part FROM {seen})"
    elif bins.method == "entropy":
        found = f"SELECT part, text::{kind} AS cut FROM {encoding.table('class_cuts')}"
        found += f" WHERE attribute = {attribute.number}"
    elif bins.method == "depth":
        below = "sum(sum(n)) OVER (PARTITION BY part ORDER BY x ASC) - sum(n)"
        depth = f"({below}) * {count} // sum(sum(n)) OVER (PARTITION BY part)"
        found = lines(
            "SELECT part, min(x) AS cut",
            f"FROM (SELECT part, x, {depth} AS depth FROM {seen} GROUP BY part, x)",
            "WHERE depth > 0 GROUP BY part, depth",
        )
    else:
        finite = _is_finite("x", kind)
        ends = (
            f"SELECT part, min(x) AS low, max(x) AS high FROM {seen} WHERE {finite} GROUP BY part"
        )
        found = lines(
            f"SELECT part, CAST({_equal_width_cut(kind, count)} AS {kind}) AS cut",
            f"FROM ({ends}), range(1, {count}) steps(i) WHERE low < high",
        )
    return lines(
        "SELECT part, cut, row_number() OVER (PARTITION BY part ORDER BY cut ASC) AS bin",
        f"FROM (SELECT DISTINCT * FROM ({found}) WHERE {_is_finite('cut', kind)})",
    )


def _is_wide(attribute: Attribute, bins: Bins) -> bool:
    return bins.method in ("width", "cuts") and outgrows_bounds(attribute.type)


def _wide_cuts(encoding: Encoding, attribute: Attribute, bins: Bins) -> str:
    """No type holds both 2.5 and 1e37, so these cuts are text."""
    own, fine, count = attribute.type, bins.bound_type, bins.count
    seen = f"(SELECT part, cell::{own} AS x FROM {cells_once(encoding, attribute)})"
    if bins.method == "cuts":
        given = listed(
            f"coalesce(TRY_CAST({cut} AS {fine})::VARCHAR, "
            f"TRY_CAST(({cut})::VARCHAR AS {own})::VARCHAR)"
            for cut in bins.cuts
        )
        found = f"SELECT part, unnest([{given}]) AS cut FROM (SELECT DISTINCT part FROM {seen})"
    else:
        # Where the finer type overflows, the cut is worked out in units of the last digit.
        unit = "UHUGEINT" if own == "UHUGEINT" else "HUGEINT"
        low, high = (f"replace({end}(x)::VARCHAR, '.', '')::{unit}" for end in ("min", "max"))
        ends = (
            f"SELECT part, TRY_CAST(min(x) AS {fine}) AS low, TRY_CAST(max(x) AS {fine}) AS high, "
            f"{low} AS a, {high} AS b, {count}::{unit} AS k FROM {seen} GROUP BY part"
        )
        j = f"i::{unit}"
        rest = f"ceil((a % k * (k - {j}) + b % k * {j})::BIGINT / {count})::{unit}"
        coarse = f"a // k * (k - {j}) + b // k * {j} + {rest}"
        if scale := int(own.partition(",")[2].strip(" )") or 0):
            coarse = f"({coarse})::DECIMAL(38,0) * '1e-{scale}'::DECIMAL(38,{scale})"
        cut = f"try(CAST({_equal_width_cut(fine, count)} AS {fine}))::VARCHAR, ({coarse})::VARCHAR"
        found = f"SELECT part, coalesce({cut}) AS cut FROM ({ends}), range(1, {count}) steps(i)"
        found += " WHERE a < b"
    order = _ordered(attribute, bins, "cut")
    return lines(
        f"SELECT part, cut, row_number() OVER (PARTITION BY part ORDER BY {order} ASC) AS bin",
        f"FROM (SELECT DISTINCT * FROM ({found}))",
    )


def _ordered(attribute: Attribute, bins: Bins, text: str) -> str:
    """A value or a cut, in a form that sorts as it should."""
    if not _is_wide(attribute, bins):
        return f"{text}::{bins.bound_type}"
    fine = f"TRY_CAST({text} AS {bins.bound_type})"
    large = f"(CASE WHEN {fine} IS NULL THEN {text} ELSE '0' END)::{attribute.type}"
    return f"struct_pack(large := {large}, fine := coalesce({fine}, 0))"


def _is_finite(value: str, kind: str) -> str:
    return f"isfinite({value}::DOUBLE)" if is_number(kind) else f"isfinite({value})"


def _equal_width_cut(kind: str, count: int) -> str:
    if kind in FLOATS:
        low, high = "low::VARCHAR::DOUBLE", "high::VARCHAR::DOUBLE"
        # 15 digits of the larger end: what follows them is binary noise, as in 0.30000000000000004.
        places = f"14 - floor(log10(greatest(abs({low}), abs({high}), 1e-300)))::INTEGER"
        return f"round({low} / {count} * ({count} - i) + {high} / {count} * i, {places}) + 0"
    if is_number(kind):
        # The whole part is exact however large it is, and only the fraction is rounded.
        step = f"floor((high - low)::DOUBLE / {count})::HUGEINT"
        rest = (
            f"((high - low - ({step} * {count})::{kind})::VARCHAR::DOUBLE * i / {count})::VARCHAR"
        )
        return f"low + ({step} * i)::{kind} + {rest}::{kind}"
    if kind == "DATE":
        return f"low + (((high - low) * i + {count - 1}) // {count})::INTEGER"
    elapsed = f"(epoch_us(high) - epoch_us(low))::HUGEINT * i // {count}"
    return f"low + to_microseconds(({elapsed})::BIGINT)"


def merged_attributes(encoding: Encoding) -> list[Attribute]:
    return [a for a in encoding.source.attributes if a.bins and a.bins.merging]


def join_bounds(table: str, first: str, last: str) -> str:
    """Gives rows `c` the cuts `low` and `high`, around the bins from first to last."""
    return lines(
        f"LEFT JOIN {table} low ON low.part = c.part AND low.bin = {first}",
        f"LEFT JOIN {table} high ON high.part = c.part AND high.bin = {last} + 1",
    )


def _bin_meanings(encoding: Encoding, attribute: Attribute, bins: Bins) -> str:
    table = cuts_table(encoding, attribute)
    x, cut = (_ordered(attribute, bins, name) for name in ("cell", "k.cut"))
    source = lines(
        "(SELECT c.*, coalesce(k.bin, 0) AS found",
        f"FROM (SELECT *, {x} AS x FROM {cells(encoding, attribute)}) c",
        f"ASOF LEFT JOIN {table} k ON k.part = c.part AND c.x >= {cut}) c",
        join_bounds(table, "c.found", "c.found"),
    )
    select = _meaning(literal(attribute.name), RANGE_TEXT, source, bin_="c.found")
    return f"SELECT * EXCLUDE (x, found) FROM ({select})"


def _given_range_meanings(encoding: Encoding, attribute: Attribute) -> str:
    """Sorts the cells and the bounds together. A range then holds the cells between two places."""
    # A bound may have a time of day, which a DATE would lose. Text is a number as a file spells it.
    own = {"DATE": "TIMESTAMP", "VARCHAR": "DOUBLE"}.get(attribute.type, attribute.type)
    kind = bound_type(own)
    keys = [fine := f"TRY_CAST(x AS {kind})"]
    if is_number(kind):  # a number that is too large for one type is compared in the next
        beyond = f"CASE WHEN isfinite({fine}::DOUBLE) THEN 0 ELSE TRY_CAST(x AS DOUBLE) END"
        keys = [beyond, f"CASE WHEN {fine} IS NULL THEN TRY_CAST(x AS {own}) END", fine]
    points = union(
        [
            f"SELECT cell AS x, 1 AS turn, entry, NULL AS shown FROM {cells(encoding, attribute)}"
            " WHERE cell NOT IN ('nan', '-nan')",  # which DuckDB would put in the highest range
            "SELECT unnest([low, high]), unnest([-1, 2 * closed::INTEGER]), NULL, shown FROM given",
        ]
    )
    before = f"count(entry) OVER (ORDER BY {ascending(keys, 'turn')} ROWS UNBOUNDED PRECEDING)"
    spans = lines(
        "SELECT shown, if(low IS NULL, 0, max(place) FILTER (turn < 0)) + 1 AS first,",
        "  if(high IS NULL, (SELECT max(place) FROM sorted),",
        "     max(place) FILTER (turn >= 0)) AS last",
        "FROM given LEFT JOIN sorted USING (shown) GROUP BY shown, low, high",
    )
    held = lines(
        f"WITH given(low, high, closed, shown) AS MATERIALIZED ({attribute.given_ranges}),",
        f"sorted AS MATERIALIZED (SELECT *, {before} AS place FROM ({points})",
        f"                        WHERE {keys[0]} IS NOT NULL)",
        "SELECT entry, span.shown",
        f"FROM (SELECT shown, unnest(range(first, last + 1)) AS place FROM ({spans})) span",
        "JOIN sorted USING (place) WHERE entry IS NOT NULL",
    )
    source = f"{cells(encoding, attribute)} c JOIN ({held}) held ON held.entry = c.entry"
    return _meaning(literal(attribute.name), "held.shown", source)


def hierarchy_table(encoding: Encoding, attribute: Attribute, number: int) -> str:
    return encoding.table(f"hierarchy{attribute.number}_{number + 1}")


def hierarchy(encoding: Encoding, attribute: Attribute, bound: Hierarchy) -> str:
    """The hierarchy as text, with its leaves spelled as the attribute's cells are."""
    names = [f"level{height}" for height in range(len(bound.levels))]
    leaf, mined = (
        f"({unrounded_cast('level0', attribute.type)})::VARCHAR",
        cells(encoding, attribute),
    )
    if attribute.collation:
        equal = f"{collated_as(attribute, 'cell')} = decode(encode({leaf}))"
        leaf = f"coalesce((SELECT min(cell) FROM {mined} WHERE {equal}), decode(encode({leaf})))"
    texts = [f"{leaf} AS level0", *(f"{name}::VARCHAR AS {name}" for name in names[1:])]
    return lines(
        f"WITH {MINED_CELLS} AS {mined}" if bound.reads_cells else None,
        f"SELECT DISTINCT {listed(texts)} FROM ({bound.select}) AS given({listed(names)})",
    )


def _level_meanings(encoding: Encoding, attribute: Attribute) -> list[str]:
    chosen, selects = encoding.source.at_levels, []
    # AT LEVEL speaks only of the columns that have one of its levels.
    if not any(level in chosen for bound in attribute.hierarchies for level in bound.levels):
        chosen = ()
    for number, bound in enumerate(attribute.hierarchies):
        for height, level in enumerate(bound.levels):
            if (chosen and level not in chosen) or (number and not height):
                continue
            source, text = f"{cells(encoding, attribute)} c", "c.cell"
            if height:
                text = f"h.level{height}"
                table = hierarchy_table(encoding, attribute, number)
                above = f"SELECT DISTINCT level0, level{height} FROM {table}"
                source += f" JOIN ({above}) h ON h.level0 = c.cell AND {text} IS NOT NULL"
            selects.append(_meaning(literal(level), text, source, literal(level), height))
    return selects


def ancestry(encoding: Encoding) -> str:
    """Each label beside the label of each of its ancestors."""
    selects = [
        f"SELECT {literal(lower + '=')} || level{below} AS label, "
        f"{literal(upper + '=')} || level{above} AS ancestor "
        f"FROM {hierarchy_table(encoding, attribute, number)}"
        for attribute in encoding.source.attributes
        for number, bound in enumerate(attribute.hierarchies)
        for above, upper in enumerate(bound.levels)
        for below, lower in enumerate(bound.levels[:above])
    ] or ["SELECT NULL::VARCHAR AS label, NULL::VARCHAR AS ancestor"]
    return f"SELECT DISTINCT * FROM ({union(selects)}) WHERE label || ancestor IS NOT NULL"


def encode_ranges_and_levels(run: Run) -> Steps[None]:
    encoding = run.encoding
    for attribute in encoding.source.attributes:
        if attribute.bins:
            select = cuts(encoding, attribute, attribute.bins)
            yield Create(f"cut {attribute.name}", select, cuts_table(encoding, attribute))
        for number, bound in enumerate(attribute.hierarchies):
            name = hierarchy_table(encoding, attribute, number)
            select = hierarchy(encoding, attribute, bound)
            yield Create(f"read {bound.title}", select, name)
    if any(attribute.hierarchies for attribute in encoding.source.attributes):
        yield Create("list the ancestors", ancestry(encoding), encoding.table("ancestry"))
