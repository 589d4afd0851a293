"""Reading a page and a workbook back."""

import io
from html.parser import HTMLParser

import polars as pl

from evenhand.reports.content import report_content
from evenhand.reports.render import render_report, result_workbook


class Page(HTMLParser):
    """`tags` has each start tag with its attributes, and `texts` each run of text."""

    def __init__(self, job):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(render_report(job))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.texts.append(data.strip())

    @property
    def text(self):
        return " ".join(self.texts)


def sheets_of(job):
    return pl.read_excel(io.BytesIO(result_workbook(job)), sheet_id=0, infer_schema_length=None)


def said(job):
    """The headline and the finding."""
    content = report_content(job)
    return " ".join([content.headline + ".", *content.finding]).replace("\N{NO-BREAK SPACE}", " ")


def table_of(job, title):
    """A table's cells as they are written, by its first cell and the heading."""
    (table,) = (each for each in report_content(job).tables if each.title == title)
    return {
        row[0].text: {name: cell.text for name, cell in zip(table.headings, row, strict=True)}
        for row in table.written().rows
    }
