"""Mining a workbook, beside reading it with fastexcel and mining a table."""

from dataclasses import dataclass
from pathlib import Path

import minerule_sql
from benchmarks.inputs import Input, data_file
from benchmarks.measure import Bench, Ready
from benchmarks.targets import Case, Quantity, Target

RULES = """MINE RULE SELECT StockCode AS BODY, StockCode AS HEAD, COUNT FROM {} GROUP BY InvoiceNo
    EXTRACTING RULES WITH SUPPORT: 0.5%, CONFIDENCE: 50%"""
LINES = Input(lambda _: f"CREATE TABLE sales AS FROM {data_file('online_retail.parquet')}")


def _workbook(bench: Bench) -> Path:
    """Made once, beside the input. A code of digits is a number, as in the original workbook."""
    import xlsxwriter

    path = bench.database.with_suffix(".xlsx")
    if not path.exists():
        sales, draft = bench.con.table("sales"), path.with_suffix(".draft")
        with xlsxwriter.Workbook(draft, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([sales.columns, *sales.fetchall()]):
                sheet.write_row(at, 0, [int(x) if str(x).isdigit() else x for x in row])
        draft.rename(path)
    return path


@dataclass(frozen=True)
class FromWorkbook:
    name: str = "minerule-sql"

    def prepare(self, bench: Bench) -> Ready:
        text, params = RULES.format("$path"), {"path": str(_workbook(bench))}
        return Ready(lambda: minerule_sql.mine(text, bench.con, params), lambda rules: rules)


@dataclass(frozen=True)
class ReadAndMine:
    name: str = "fastexcel's reading, plus mining the table"

    def prepare(self, bench: Bench) -> Ready:
        import fastexcel

        path = _workbook(bench)

        def run() -> object:
            fastexcel.read_excel(path).load_sheet(0, eager=True)
            return minerule_sql.mine(RULES.format("sales"), bench.con)

        return Ready(run, lambda rules: rules)


CASES = [
    Case(
        "Online Retail as a workbook",
        LINES,
        0,
        FromWorkbook(),
        [ReadAndMine()],
        [Target(Quantity.COST, 1.5)],
        most_runs=3,
    )
]
