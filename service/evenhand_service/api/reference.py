"""The API's reference page, which needs no internet, and the data for its examples."""

import base64
import hashlib

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from evenhand.errors import listing
from evenhand.samples import SAMPLES
from evenhand_service.api.bodies import attachment

router = APIRouter(include_in_schema=False)

_ASSETS = "/docs/assets"
_WAY_BACK = (
    '<nav aria-label="Console" style="padding: 1rem 20px 0; font-family: sans-serif">'
    '<a href="/">← Back to the console</a></nav>'
)


@router.get("/docs")
async def get_docs() -> Response:
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="Evenhand API",
        swagger_js_url=f"{_ASSETS}/swagger-ui-bundle.js",
        swagger_css_url=f"{_ASSETS}/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    body = bytes(page.body).replace(b"<body>", b"<body>" + _WAY_BACK.encode(), 1)
    return HTMLResponse(body, headers={"Content-Security-Policy": _policy(body)})


def _policy(page: bytes) -> str:
    script = page.rpartition(b"<script>")[2].partition(b"</script>")[0]
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    return (
        f"default-src 'none'; script-src 'self' 'sha256-{digest}'; connect-src 'self'; "
        "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    )


@router.get("/samples/{name}.csv")
def get_sample(name: str) -> Response:
    if name not in SAMPLES:
        # As for any wrong address, so that a browser gets a page.
        raise HTTPException(404, f"The samples are {listing(SAMPLES)}")
    headers = attachment(f"{name}.csv")
    return Response(SAMPLES[name]().write_csv(), headers=headers, media_type="text/csv")


def add_reference(app: FastAPI) -> None:
    app.include_router(router)
    app.mount(_ASSETS, StaticFiles(packages=[("fastapi_offline", "static")]), name="get_asset")
