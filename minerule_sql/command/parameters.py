"""The values of `--param name=value`."""

import re
from collections.abc import Iterable
from decimal import Decimal

import click

# A leading zero marks a code. Where a number is needed, SQL still reads such text as one.
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9]\d{0,17})(\.\d{1,20})?|(\.\d{1,20}))([eE][-+]?\d\d?)?", re.A
)


def parse_parameters(pairs: Iterable[str]) -> dict[str, object]:
    values: dict[str, object] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.removeprefix("$").lower()
        if not equals or not re.fullmatch(r"\w+", name):
            raise click.UsageError(f"--param takes name=value, as in least=0.01, not {pair!r}.")
        if name in values:
            raise click.UsageError(f"--param gives {name} twice.")
        values[name] = _value(text)
    return values


def _value(text: str) -> object:
    """Of the type that SQL gives the same number."""
    number = _NUMBER.fullmatch(text)
    if not number:
        return text
    if number[3]:
        return float(text)
    return Decimal(text) if number[1] or number[2] else int(text)
