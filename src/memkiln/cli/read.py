"""`memkiln read`: what a file is understood to hold, before anything is spent on it."""

from typing import Annotated, Any

import typer

from memkiln.errors import UsageError

TimezoneOption = Annotated[
    str | None,
    typer.Option("--timezone", help="The zone of times that name none, such as Europe/Lisbon.", metavar="ZONE"),
]
DateOrderOption = Annotated[
    str | None, typer.Option("--date-order", help="How to read a date such as 03/04/2025.", metavar="dmy|mdy")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", help="A table's header for a field, such as role=speaker.", metavar="FIELD=HEADER"),
]


def reading_flags(timezone: str | None, date_order: str | None, column: list[str] | None) -> dict[str, Any]:
    """The three reading options as settings."""
    if any("=" not in pair for pair in column or []):
        raise UsageError("Write --column as FIELD=HEADER, such as --column role=speaker.")
    columns = dict(pair.split("=", 1) for pair in column or [])
    return {"timezone": timezone, "date_order": date_order and date_order.lower(), "columns": columns or None}


def register(app: typer.Typer) -> None:
    pass
