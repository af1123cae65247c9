"""Write a report as report.html, report.json and tables.csv."""

import base64
import csv
import io
from importlib.resources import files
from pathlib import Path

import jinja2

from indicator.core.output import for_spreadsheet, write_text
from indicator.evaluation import charts
from indicator.evaluation.results import Report, Row
from indicator.evaluation.tables import label


def write_report(report: Report, folder: Path) -> None:
    page = _page(report)
    write_text(folder / "report.json", report.model_dump_json(indent=1))
    write_text(folder / "tables.csv", _tables(report))
    write_text(folder / "report.html", page)


def _tables(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(Row.model_fields)
    for row in report.rows:
        writer.writerow(for_spreadsheet(cell) if isinstance(cell, str) else cell for _, cell in row)
    return text.getvalue()


def _page(report: Report) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["as_image"] = lambda svg: (
        "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    protocols = list(dict.fromkeys(row.protocol for row in report.rows))
    return template.render(
        report=report, protocols=protocols, k=report.settings.evaluation.k, charts=charts, label=label
    )
