"""The OpenAPI document.

Specs and results come from the list of kinds, and only when the document is first asked for, so
routes name them by reference.
"""

from typing import Any, Literal

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, create_model
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from evenhand.analyses import KINDS
from evenhand.analyses.kind import Kind
from evenhand.files.writing import MEDIA_TYPES
from evenhand.monitors.spec import MonitorChanges, MonitorSpec
from evenhand.plans.document import PlanDocument
from evenhand.resources import Job, Problem
from evenhand.samples import hiring
from evenhand.webhooks import WebhookSpec
from evenhand_service.api import problems

Json = dict[str, Any]
Responses = dict[int | str, Json]

_REFERENCE = "#/components/schemas/{model}"
_BYTES = {"type": "string", "format": "binary"}
_ROWS = {"type": "array", "items": {"type": "object"}}
# Client generators know few media types, and take the first of an answer's that they know.
_ANY_FILE = {"application/octet-stream": {"schema": _BYTES}}


def _ref(name: str) -> Json:
    return {"$ref": _REFERENCE.format(model=name)}


def _body(content: Json) -> Json:
    return {"requestBody": {"required": True, "content": content}}


def answer(name: str, status: int = 200) -> Responses:
    return {status: {"content": {"application/json": {"schema": _ref(name)}}}}


def files(*media_types: str) -> Responses:
    if all(name.startswith("text/") for name in media_types):
        return {200: {"content": {name: {"schema": {"type": "string"}} for name in media_types}}}
    schemas = {name: _ROWS if name == "application/json" else _BYTES for name in media_types}
    named = {name: {"schema": schema} for name, schema in schemas.items()}
    return {200: {"content": _ANY_FILE | named}}


def json_body(name: str) -> Json:
    return _body({"application/json": {"schema": _ref(name)}})


def upload_body() -> Json:
    form = {"type": "object", "required": ["file"], "properties": {"file": _BYTES}}
    return _body({"multipart/form-data": {"schema": form}} | _ANY_FILE)


def spec_body() -> Json:
    examples = {
        name: {
            "summary": f"{name}: {kind.summary}",
            "description": (
                f"Works on the made-up data at [/samples/{kind.sample}.csv]"
                f"(/samples/{kind.sample}.csv). Upload that, and put its id in `dataset`."
            ),
            "value": {"kind": name, "dataset": "data_...", **kind.example},
        }
        for name, kind in KINDS.items()
    }
    return _body({"application/json": {"schema": _ref("Spec"), "examples": examples}})


def batch_body() -> Json:
    example = hiring(20).head(2).to_dicts()
    body = _body({"application/json": {"schema": _ROWS, "example": example}} | _ANY_FILE)
    body["requestBody"]["description"] = (
        "An array of rows, or a file. A file's format is told by its first bytes, so `text/csv` "
        "and `application/vnd.apache.parquet` do as well as `application/octet-stream`."
    )
    return body


def batch_answer() -> Responses:
    headers = {
        "Evenhand-Plan": "The id of the plan that was applied.",
        "Evenhand-Seed": "The seed of the draws. Send it as `seed` for the same answer again.",
        "Evenhand-Rows": "Rows in the batch.",
        "Evenhand-Rows-Kept": "Rows passed through unchanged by `on_unknown=keep`.",
        "Evenhand-Out-Of-Range": "Values beyond the range that the plan was fitted on.",
        "Evenhand-Unknown-Group": "Rows decided with no known group, outside the plan's rule.",
        "Evenhand-Drift": "`detected`, `none`, or `unchecked` where it cannot be told.",
        "Evenhand-Drifted": "Up to five columns that drifted, percent-encoded, the worst first.",
    }
    described = {
        name: {"description": text, "schema": {"type": "string"}} for name, text in headers.items()
    }
    return {200: files(*MEDIA_TYPES.values())[200] | {"headers": described}}


def _camel(name: str) -> str:
    return name.title().replace("_", "")


def _job_model(kind: Kind) -> type[BaseModel]:
    fields: dict[str, Any] = {
        "kind": Literal[kind.name],
        "spec": kind.spec,
        "result": kind.result | None,
    }
    return create_model(f"{_camel(kind.name)}Job", __base__=Job, **fields)


class _Readable(GenerateJsonSchema):
    """Two kinds may each have a `Cell`. They become `RepairStudyCell` and the like."""

    def normalize_name(self, name: str) -> str:
        *path, model = name.split(".")
        return super().normalize_name(_camel(path[2]) + model if len(path) > 2 else model)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _by_kind(references: dict[str, Json]) -> Json:
    mapping = {name: reference["$ref"] for name, reference in references.items()}
    return {
        "oneOf": list(references.values()),
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }


def _kind_schemas() -> Json:
    jobs = {name: _job_model(kind) for name, kind in KINDS.items()}
    previewed = [kind.result for kind in KINDS.values() if kind.units and kind.units.preview]
    specs = [kind.spec for kind in KINDS.values()]
    models: list[type[BaseModel]] = [*jobs.values(), *specs, *previewed, PlanDocument, WebhookSpec]
    models += [MonitorSpec, MonitorChanges]
    references, top = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=_REFERENCE,
        schema_generator=_Readable,
    )
    of = {model: reference for (model, _), reference in references.items()}
    schemas = {name: schema | {"title": name} for name, schema in top["$defs"].items()}
    for spec in specs:
        schema = schemas[of[spec]["$ref"].rpartition("/")[2]]
        schema["required"] = list(dict.fromkeys(["kind", *schema["required"]]))
    return schemas | {
        "Spec": _by_kind({name: of[kind.spec] for name, kind in KINDS.items()}),
        "Job": _by_kind({name: of[job] for name, job in jobs.items()}),
        "Preview": {"anyOf": [of[result] for result in previewed]},
    }


def openapi_document(app: FastAPI) -> Json:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        # In the order of a first use. The routes are in that of their speed.
        tags=[{"name": name} for name in ("datasets", "jobs", "plans", "monitors", "webhooks")],
    )
    schemas = document["components"]["schemas"] | _kind_schemas()
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    problem = {
        "description": "What went wrong, and how to mend it.",
        "content": {problems.MEDIA_TYPE: {"schema": _ref(Problem.__name__)}},
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": problem, "5XX": problem}
    return document
