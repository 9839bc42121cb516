"""NONREDUNDANT: walks down from each body to all its subsets, and carries confidences back up."""

from minerule_sql.binder.query import Sizes
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.sql_text import lines, union


def _table(lattice: Lattice, name: str, size: int) -> str:
    return lattice.plan.table(f"{name}{size}")


def _edges(lattice: Lattice, size: int) -> str:
    return lattice.edges(Sizes(size, size))


def bodies_below(lattice: Lattice, rules: str, size: int, longest: int) -> str:
    """The (body, head) pairs of one body size that are a rule, or lie below one."""
    of_size = f"body_id IN (SELECT id FROM {lattice.sets(Sizes(size, size))})"
    selects = [f"SELECT body_id, head_id, confidence FROM {rules} WHERE {of_size}"]
    if size < longest:
        selects.append(
            f"SELECT e.subset, head_id, NULL FROM {_table(lattice, 'below', size + 1)} "
            f"JOIN {_edges(lattice, size + 1)} e ON e.id = body_id"
        )
    columns = "body_id, head_id, max(confidence) AS confidence"
    return f"SELECT {columns} FROM ({union(selects)}) GROUP BY ALL"


def best_below(lattice: Lattice, size: int) -> str:
    """The same pairs, with the `best` confidence of a rule with a smaller body."""
    own = _table(lattice, "below", size)
    if size == 1:
        return f"SELECT *, NULL::DOUBLE AS best FROM {own}"
    return lines(
        "SELECT r.*, max(greatest(s.confidence, s.best)) AS best",
        f"FROM {own} r JOIN {_edges(lattice, size)} e ON e.id = r.body_id",
        f"JOIN {_table(lattice, 'best', size - 1)} s",
        "  ON s.body_id = e.subset AND s.head_id = r.head_id",
        "GROUP BY ALL",
    )


def nonredundant(lattice: Lattice, rules: str, longest: int) -> str:
    kept = union(
        f"SELECT body_id, head_id FROM {_table(lattice, 'best', size)} "
        "WHERE confidence > coalesce(best, -1)"
        for size in range(1, longest + 1)
    )
    return f"SELECT * FROM {rules} SEMI JOIN ({kept}) USING (body_id, head_id)"
