"""Write a report as report.html, report.json, tables.csv and experiment.toml."""

import csv
import io
from pathlib import Path

import tomli_w

from indicator.core.output import for_spreadsheet, write_text
from indicator.evaluation import charts
from indicator.evaluation.pages import render
from indicator.evaluation.results import Report, Row
from indicator.evaluation.rows import label


def write_report(report: Report, folder: Path) -> None:
    page = _page(report)
    write_text(folder / "report.json", report.model_dump_json(indent=1))
    write_text(folder / "tables.csv", _tables(report))
    write_text(folder / "experiment.toml", tomli_w.dumps(report.finding.experiment))
    write_text(folder / "report.html", page)


def _tables(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(Row.model_fields)
    for row in report.rows:
        writer.writerow(for_spreadsheet(cell) if isinstance(cell, str) else cell for _, cell in row)
    return text.getvalue()


def _page(report: Report) -> str:
    protocols = list(dict.fromkeys(row.protocol for row in report.rows))
    k = report.settings.evaluation.k
    return render("report.html", report=report, protocols=protocols, k=k, charts=charts, label=label)
