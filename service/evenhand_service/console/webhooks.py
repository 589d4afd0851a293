"""Pages for webhooks and the record of their deliveries."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.errors import EvenhandError
from evenhand.store.keys import Caller
from evenhand.webhooks import DeliveryStatus, WebhookSpec
from evenhand_service.actions import webhooks as actions
from evenhand_service.api.dependencies import TheService
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.forms.entries import read_entries
from evenhand_service.console.forms.form import Form
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.pages import PAGE_SIZE, PageRoute, go_to, page
from evenhand_service.service import Service

router = APIRouter(prefix="/webhooks", route_class=PageRoute)


@router.get("")
def get_webhooks_page(
    request: Request, service: TheService, caller: Visitor, cursor: str | None = None
) -> Response:
    return _list_page(request, service, caller, _form().showing({}), cursor=cursor)


@router.post("")
async def create_webhook_from_page(
    request: Request, service: TheService, caller: Editor
) -> Response:
    """The answer itself shows the secret, which a redirect would have to carry in its address."""
    form = _form().holding(await read_entries(request))
    try:
        webhook = await run_in_threadpool(actions.create_webhook, service, caller, form.read())
    except EvenhandError as error:
        return await run_in_threadpool(_list_page, request, service, caller, form, error=error)
    return page(request, "new_webhook.html", webhook=webhook)


@router.get("/{id}")
def get_webhook_page(
    request: Request,
    service: TheService,
    caller: Visitor,
    id: str,
    status: DeliveryStatus | None = None,
    cursor: str | None = None,
) -> Response:
    deliveries = actions.list_deliveries(
        service, caller, id, status=status, cursor=cursor, limit=PAGE_SIZE
    )
    webhook = actions.get_webhook(service, caller, id)
    return page(request, "webhook.html", webhook=webhook, deliveries=deliveries, only=status)


@router.post("/{id}/test")
def send_test_event_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.send_test_event(service, caller, id)
    return go_to(f"/webhooks/{id}")


@router.post("/{id}/deliveries/{delivery}/retry")
def retry_delivery_from_page(
    service: TheService, caller: Editor, id: str, delivery: str
) -> Response:
    actions.retry_delivery(service, caller, id, delivery)
    return go_to(f"/webhooks/{id}")


@router.post("/{id}/delete")
def delete_webhook_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.delete_webhook(service, caller, id)
    return go_to("/webhooks")


def _form() -> Form:
    return Form(fields_of(WebhookSpec), [])


def _list_page(
    request: Request,
    service: Service,
    caller: Caller,
    form: Form,
    *,
    cursor: str | None = None,
    error: EvenhandError | None = None,
) -> Response:
    webhooks = actions.list_webhooks(service, caller, cursor=cursor, limit=PAGE_SIZE)
    hosts = service.settings.webhook_hosts
    return page(request, "webhooks.html", error=error, webhooks=webhooks, form=form, hosts=hosts)
