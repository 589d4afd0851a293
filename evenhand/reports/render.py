"""A finished job as one self-contained page, and its tables as a workbook."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.files.writing import write_workbook
from evenhand.reports.charts import Plot, Rows
from evenhand.reports.content import Content, report_content
from evenhand.reports.markup import with_code, with_names_apart
from evenhand.reports.names import tab_names
from evenhand.reports.scale import Scale
from evenhand.reports.tables import Status
from evenhand.reports.wording import short
from evenhand.reports.workbook import sheets
from evenhand.resources import Job

_STYLE = files(__package__).joinpath("templates/report.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# The page repeats this, so that it still holds once the file is saved and passed on.
_PAGE_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'; "
    "form-action 'none'"
)
CONTENT_SECURITY_POLICY = f"{_PAGE_POLICY}; frame-ancestors 'self'"


def render_report(job: Job) -> str:
    """Raises Conflict if the job has no result."""
    return render_content(report_content(job), job.spec)


def render_content(content: Content, spec: Mapping[str, Any]) -> str:
    return _templates.get_template("report.html").render(
        report=content,
        spec=_spec_text(spec),
        style=Markup(_STYLE),
        policy=_PAGE_POLICY,
    )


def result_workbook(job: Job) -> bytes:
    """Raises Conflict if the job has no result."""
    frames = sheets(job, report_content(job))
    return write_workbook(dict(zip(tab_names(list(frames)), frames.values(), strict=True)))


def _spec_text(spec: Mapping[str, Any]) -> str:
    """JSON with a line for each field, in the same order from every database."""
    names = sorted(spec, key=lambda name: (name != "kind", name))
    lines = (
        f'  "{name}": {json.dumps(spec[name], ensure_ascii=False, sort_keys=True)}'
        for name in names
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def _plot(plot: Plot, *, wide: bool, name: str) -> Markup:
    # Matplotlib is slow to import, and many reports have no use for it.
    from evenhand.reports.plotting import draw

    return Markup(draw(plot, wide=wide, name=name))


_templates = Environment(
    loader=PackageLoader("evenhand.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"plot": _plot, "scale_of": Scale.of}
_templates.filters |= {"with_code": with_code, "prose": with_names_apart, "short": short}
_templates.tests |= {
    "rows": lambda panel: isinstance(panel, Rows),
    "status": lambda text: isinstance(text, Status),
}
