"""Imports a library that only one of the package's extras installs."""

from importlib import import_module
from types import ModuleType

from minerule_sql.errors import MineRuleError, Span


def required(library: str, purpose: str, extra: str, span: Span | None = None) -> ModuleType:
    try:
        return import_module(library.lower())
    except ImportError as error:
        raise MineRuleError(
            f"{purpose} needs {library}: {error}.",
            span,
            f'Run pip install {library.lower()}, or pip install ".[{extra}]" in a clone of '
            "minerule-sql.",
        ) from error
