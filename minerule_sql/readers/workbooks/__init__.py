"""Workbooks: a sheet's cells, and those cells as a table."""

import re

_NAME = re.compile(r".*\.xls[xmb]?(\?.*)?", re.IGNORECASE)


def is_workbook(path: str) -> bool:
    return bool(_NAME.fullmatch(path))
