"""Words the advice to change a mined column. Conditions see the change only if FROM makes it."""

from minerule_sql.binder.query import Attribute, Element
from minerule_sql.errors import Span
from minerule_sql.syntax.expressions import Expression


def replaced_in_from(changed: str, column: str) -> str:
    return f"FROM (SELECT * REPLACE ({changed} AS {column}) FROM ...)"


def written(mined: Element | Attribute) -> str:
    return mined.sql if isinstance(mined, Attribute) else mined.written[0]


def column_name(mined: Element | Attribute, span: Span) -> str | None:
    """The column as the user spelled it, without its table. None for an expression."""
    expression = Expression(written(mined), span)
    path = expression.column_path()
    return expression.tokens[-1].text if path and path[-1].lower() == mined.origin else None


def change_in_from(changed: str, mined: Element | Attribute, span: Span) -> str:
    """What to write so that both the items and the conditions use the expression `changed`."""
    if name := column_name(mined, span):
        return replaced_in_from(changed, name) + f", and mine {name}" * ("." in written(mined))
    return f"FROM (SELECT *, {changed} AS new_item FROM ...), and both mine and test new_item"
