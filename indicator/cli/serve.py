"""The command that answers over HTTP."""

from typer import Typer

app = Typer()
