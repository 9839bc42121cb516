"""Write the report: one HTML file that holds its rules, styles and scripts."""

import os
from pathlib import Path

import pyarrow as pa

from minerule_sql.drafts import draft_of
from minerule_sql.errors import MineRuleError
from minerule_sql.extras import required
from minerule_sql.record import Record
from minerule_sql.reporting.contents import as_arrow, fitted, page_contents
from minerule_sql.reporting.wording import Wording
from minerule_sql.session.recalling import record_of


def report(rules: object, path: str | os.PathLike[str]) -> None:
    """Write `rules` to `path` as a page that works offline.

    `rules` is an Arrow table, a DuckDB relation, or a pandas or Polars DataFrame with list
    columns `body` and `head`, or with one named `itemset` or `sequence`. The file is written whole
    or not at all.
    """
    target = Path(os.path.expanduser(path))
    table = as_arrow(rules)
    page = _render(table, fitted(record_of(rules), table), title=target.stem)
    try:
        _write_whole(target, page)
    except OSError as error:
        raise MineRuleError(
            f"Cannot write the report to {target}: {error.strerror}.",
            hint="Name a file in a folder that exists and that you can write to.",
        ) from error


def _render(table: pa.Table, record: Record, title: str) -> str:
    jinja2 = required("Jinja2", "The report", "report")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("minerule_sql.reporting", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page: str = templates.get_template("page.html").render(
        contents=page_contents(table, record), record=record, wording=Wording(record), title=title
    )
    return page


def _write_whole(target: Path, page: str) -> None:
    # `--report shop.duckdb` is an easy slip, and must not cost anyone a database.
    if target.exists() and target.suffix.lower() not in (".html", ".htm"):
        raise MineRuleError(
            f"The report will not replace {target}, which exists and is not an HTML file.",
            hint="Name a file that ends in .html.",
        )
    with draft_of(target) as draft:
        draft.write_text(page, encoding="utf-8")
