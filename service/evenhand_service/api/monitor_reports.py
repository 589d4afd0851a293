"""Routes that show monitors to people and to Prometheus."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from evenhand.reports.render import CONTENT_SECURITY_POLICY
from evenhand.reports.written import Finding
from evenhand_service.actions import monitor_reports as actions
from evenhand_service.api import schema
from evenhand_service.api.dependencies import NO_QUERY, Reader, TheService

router = APIRouter(prefix="/v1", tags=["monitors"], dependencies=NO_QUERY)


@router.get("/monitors/{monitor}/report", response_class=HTMLResponse)
def download_monitor_report(service: TheService, caller: Reader, monitor: str) -> Response:
    """Where things stand, and each check over time: one HTML file that needs nothing else."""
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
    return HTMLResponse(actions.monitor_report(service, caller, monitor), headers=headers)


@router.get("/monitors/{monitor}/finding")
def get_monitor_finding(service: TheService, caller: Reader, monitor: str) -> Finding:
    """What the report says, as text: the headline, the finding, the notes and the tables."""
    return actions.monitor_finding(service, caller, monitor)


@router.get("/metrics", response_class=Response, responses=schema.files("text/plain"))
def get_monitor_metrics(service: TheService, caller: Reader) -> Response:
    """This workspace's monitors, for Prometheus. Every server gives the same figures."""
    return Response(actions.monitor_metrics(service, caller), media_type=CONTENT_TYPE_PLAIN_0_0_4)
