"""Turns the files that a statement names into SQL that reads them whole."""

import inspect
from collections.abc import Callable
from typing import Any

from minerule_sql.binder.quantities import nearest
from minerule_sql.errors import MineRuleError
from minerule_sql.executor.database import Database
from minerule_sql.syntax import tree


def basket_query(
    database: Database, call: tree.BasketCall, constant: Callable[[tree.Sql], Any]
) -> str:
    from minerule_sql.baskets import baskets_query

    known = inspect.getfullargspec(baskets_query).args[3:]
    options = {}
    for name, sql in call.options:
        if name.text.lower() not in known:
            hint = nearest(name.text, known, "options")
            raise MineRuleError(f"read_baskets has no option {name.text}.", name.span, hint)
        options[name.text.lower()] = constant(sql)
    path, watched = constant(call.path), database.cancellation.interruptible
    return baskets_query(database.connection, path, call.span, **options, watched=watched)
