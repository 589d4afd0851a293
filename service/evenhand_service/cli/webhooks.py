"""Commands for webhooks."""

from typing import Annotated

import typer

from evenhand_service.cli.lists import print_list
from evenhand_service.cli.options import AsJson, Limit, connect
from evenhand_service.cli.text import print_json, tell

commands = typer.Typer(help="Create, list, test, see deliveries, delete.", no_args_is_help=True)

WebhookId = Annotated[str, typer.Argument(metavar="WEBHOOK", help="The webhook's id.")]


@commands.command()
def create(
    url: Annotated[str, typer.Argument(metavar="URL")],
    event: Annotated[
        list[str] | None,
        typer.Option(
            help="job.ended, alert.opened or alert.resolved. May be repeated; by default all."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Have events posted to an address, and print only its secret to standard output."""
    webhook = connect().create_webhook(url, events=event or None)
    if as_json:
        return print_json(webhook)
    tell(f"Created {webhook.id}. Its secret is never shown again.")
    return typer.echo(webhook.secret)


@commands.command("list")
def list_webhooks(limit: Limit = 0, as_json: AsJson = False) -> None:
    """List the webhooks, newest first."""
    columns = {"Webhook": "{id}", "Pending": "{pending}", "Failed": "{failed}", "Address": "{url}"}
    print_list("webhooks", columns, limit=limit, as_json=as_json)


@commands.command()
def test(webhook: WebhookId, as_json: AsJson = False) -> None:
    """Send a test event. Exits with 1 unless it arrives at the first attempt."""
    delivery = connect().test_webhook(webhook)
    if as_json:
        print_json(delivery)
    tell(f"{delivery.error} It will be tried again." if delivery.error else "It arrived.")
    raise typer.Exit(bool(delivery.error))


@commands.command()
def deliveries(
    webhook: WebhookId,
    status: Annotated[str | None, typer.Option(help="pending, delivered or failed.")] = None,
    limit: Limit = 0,
    as_json: AsJson = False,
) -> None:
    """List what was sent and what became of it, newest first."""
    from evenhand.client.connection import route

    columns = {
        "Delivery": "{id}",
        "Event": "{event}",
        "Created": "{created_at}",
        "Status": "{status}",
        "Attempts": "{attempts}",
        "Error": "{error}",
    }
    collection = route("webhooks", webhook, "deliveries").removeprefix("/v1/")
    print_list(collection, columns, limit=limit, as_json=as_json, status=status)


@commands.command()
def retry(
    webhook: WebhookId, deliveries: Annotated[list[str], typer.Argument(metavar="DELIVERY...")]
) -> None:
    """Try pending or failed deliveries now."""
    client = connect()
    for delivery in deliveries:
        client.retry_delivery(webhook, delivery)
        tell(f"Queued {delivery}.")


@commands.command()
def delete(webhooks: Annotated[list[str], typer.Argument(metavar="WEBHOOK...")]) -> None:
    """Remove webhooks. What is pending is not sent."""
    client = connect()
    for webhook in webhooks:
        client.delete_webhook(webhook)
        tell(f"Deleted {webhook}.")
