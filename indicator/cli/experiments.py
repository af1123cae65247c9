"""Commands on live experiments."""

from typer import Typer

app = Typer(help="Compare query settings on real customers.", no_args_is_help=True)
