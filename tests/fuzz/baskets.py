"""Fuzzes the basket reader: files from Python's CSV writer, whole and then damaged."""

import csv
import gzip
import io
import tempfile
from pathlib import Path

import duckdb

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.readers.baskets import baskets_query

SPAN = Span("read_baskets()", 0, 14)
PIECES = ["a", "7", "milk", "é", "牛奶", " ", ",", ";", "\t", "|", '"', "'", "\\", "#", "\0", "--"]
DAMAGE = [b'"', b'""', b"\r", b"\n", b"\r\n", b"\xff", b"\xc3", b"\0", b",", b" ", b"\xef\xbb\xbf"]


def random_file(random):
    """The bytes of a file, its separator, and the (basket, item) rows that were written."""
    baskets = [
        ["".join(random.choices(PIECES, k=random.randrange(4))) for _ in range(random.randrange(6))]
        for _ in range(random.randrange(8))
    ]
    sep = random.choice(",;\t| ")
    if sep == " ":  # there a tab counts as a space
        baskets = [[item.replace("\t", "") for item in basket] for basket in baskets]
    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = random.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=sep, lineterminator=ending, quoting=quoting).writerows(baskets)
    trimmed = [(n, item.strip(" \t")) for n, basket in enumerate(baskets, 1) for item in basket]
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig"]))
    return content, sep, sorted(row for row in trimmed if row[1])


def damaged(random, content):
    for _ in range(random.randint(1, 4)):
        at = random.randint(0, len(content))
        content = content[:at] + random.choice(DAMAGE) + content[at + random.randrange(3) :]
    return content


def read(con, path, **options):
    return sorted(con.sql(baskets_query(con, str(path), SPAN, **options)).fetchall())


def check_file(random):
    """A whole file reads as written. A damaged one is read, or refused before the query runs.

    Returns whether the damaged one was read.
    """
    content, sep, rows = random_file(random)
    zipped = random.random() < 0.2
    pack = gzip.compress if zipped else bytes
    with tempfile.TemporaryDirectory() as folder, duckdb.default_connection().cursor() as con:
        path = Path(folder, "b.csv.gz" if zipped else "b.csv")
        path.write_bytes(pack(content))
        assert read(con, path, sep=sep, skip=0, key=False, nullstr="") == rows, content

        broken = random.choice([pack(damaged(random, content)), damaged(random, pack(content))])
        path.write_bytes(broken)
        con.execute("BEGIN")
        try:
            found = read(con, path, sep=random.choice([sep, None]))
            assert all(item == item.strip(" ") != "" for _, item in found), broken
        except MineRuleError:
            con.execute("SELECT 'the transaction is still open'").fetchall()
            return False
        except duckdb.Error as fault:
            fault.add_note(f"The file was {broken!r}")
            raise
    return True
