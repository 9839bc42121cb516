"""What fastexcel does not tell of an .xlsx sheet: its extent, merged cells and bare formulas."""

import io
import re
import zlib
from collections.abc import Iterator
from functools import reduce
from xml.etree import ElementTree
from zipfile import ZipFile

DAMAGE = (ElementTree.ParseError, zlib.error, EOFError)

_CHUNK = 2**22
_MOST_CELLS = 2**27  # fastexcel takes 32 bytes for each, filled or not
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_MERGE = re.compile(rb'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f\b(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]*)</v>)?',
)


def letters(number: int) -> str:
    """A column's name: A for 0."""
    return (letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _number(name: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, name, 0) - 1


def _part(content: bytes, name: str) -> bytes:
    """Nothing in an .xls or .xlsb file, which is not XML."""
    if not content.startswith(b"PK"):
        return b""
    with ZipFile(io.BytesIO(content)) as archive:
        return archive.read(name) if name in archive.namelist() else b""


def _chunks(content: bytes, title: str) -> Iterator[bytes]:
    """The sheet's XML, cut between rows."""
    book, links = _part(content, "xl/workbook.xml"), _part(content, "xl/_rels/workbook.xml.rels")
    if not (book and links):
        return
    sheets = ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet")
    ids = {
        value
        for sheet in sheets
        for key, value in sheet.items()
        if sheet.get("name") == title and key.endswith("}id")
    }
    targets = [
        one.get("Target", "") for one in ElementTree.fromstring(links) if one.get("Id") in ids
    ]
    with ZipFile(io.BytesIO(content)) as archive:
        paths = {path[1:] if path.startswith("/") else f"xl/{path}" for path in targets}
        for path in paths.intersection(archive.namelist()):
            with archive.open(path) as file:
                rest = b""
                while chunk := file.read(_CHUNK):
                    whole, _, rest = (rest + chunk).rpartition(b"</row>")
                    yield whole
                yield rest


def is_too_sparse(content: bytes, title: str) -> bool:
    """Whether the rectangle around the cells would not fit in memory."""
    stated = _DIMENSION.search(next(filter(None, _chunks(content, title)), b""))
    if not stated or (_number(stated[1]) + 1) * int(stated[2]) <= _MOST_CELLS:
        return False
    width = height = 0  # the stated extent also covers cells that are only formatted
    for chunk in _chunks(content, title):
        for name, row in _FILLED.findall(chunk):
            width, height = max(width, _number(name) + 1), int(row)
    return width * height > _MOST_CELLS


def merges_and_formulas(
    content: bytes, title: str
) -> tuple[list[tuple[int, int, int]], dict[int, int]]:
    """Each tall merged cell's column, first row and last row. And by column, the last row with a
    formula, where none of the column's formulas has a result.

    A program that writes formulas without calculating them leaves no result, or leaves 0 and asks
    for a calculation on opening.
    """
    is_stale = b'fullCalcOnLoad="1"' in _part(content, "xl/workbook.xml")
    merges, bare, calculated = [], {}, set()
    for chunk in _chunks(content, title):
        merges += [
            (_number(name), int(first) - 1, int(last) - 1)
            for name, first, last in _MERGE.findall(chunk)
            if first != last
        ]
        for name, row, attributes, result in _FORMULA.findall(chunk) if b"<f" in chunk else ():
            if (is_stale and result == b"0") or not (result or b't="str"' in attributes):
                bare[name] = int(row) - 1
            else:
                calculated.add(name)
    return merges, {_number(name): row for name, row in bare.items() if name not in calculated}
