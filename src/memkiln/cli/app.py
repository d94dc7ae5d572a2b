"""The table of commands. Their modules import nothing heavy until a command runs."""

from importlib import import_module
from importlib.util import find_spec

import typer

app = typer.Typer(
    help="Turn agent transcripts into provable long-term memory.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for name in ("run", "read", "serve", "look", "recall", "mcp", "export", "inspect", "change", "erase", "evaluate"):
    if find_spec(f"memkiln.cli.{name}"):
        import_module(f"memkiln.cli.{name}").register(app)


@app.callback()
def root() -> None:
    pass
