"""`reelrank alerts`."""

import click

from reelrank.console import current_runtime, json_option, print_alerts, print_result
from reelrank.monitoring.alerts import close_alerts, dismiss_alert, list_alerts


@click.group()
def alerts() -> None:
    """List the alerts that were raised, and act on them."""


@alerts.command("list")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to show.")
@json_option
def list_raised(limit: int, as_json: bool) -> None:
    """Show alerts, newest first. The JSON has all their details."""
    listed = list_alerts(current_runtime(read_only=True).database, limit)
    print_alerts(listed, "No alert is on record.", as_json=as_json)


@alerts.command()
@click.argument("alert_id", required=False)
@click.option("--all", "every", is_flag=True, help="Dismiss every open alert.")
@json_option
def dismiss(alert_id: str | None, every: bool, as_json: bool) -> None:
    """Close an alert that has been dealt with. It stays on record."""
    if every == (alert_id is not None):
        raise click.UsageError("Name one alert, or give --all.")
    database = current_runtime().database
    closed = close_alerts(database) if alert_id is None else dismiss_alert(database, alert_id)
    print_result(as_json, {"dismissed": closed}, f"Alerts dismissed: {closed:,}.")
