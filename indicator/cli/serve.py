"""The command that answers over HTTP."""

from typing import Annotated

from typer import Option, Typer

from indicator.cli import options
from indicator.targets.target import DEFAULT_TIMEOUT

app = Typer()


@app.command()
def serve(
    target: options.Target,
    host: Annotated[str, Option(help="Any address but a loopback one needs keys.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes a free one.")] = 8080,
    workers: Annotated[int, Option(min=1, max=256, help="Processes. Each can fill one core.")] = 2,
    timeout: Annotated[float, Option(min=0.01, help="Seconds that Solr gets to answer.")] = DEFAULT_TIMEOUT,
) -> None:
    """Answer the client's calls over HTTP, with metrics and a console.

    Keys come from INDICATOR_READ_KEY and INDICATOR_WRITE_KEY.
    """
    from indicator.service import server

    server.serve(target, host=host, port=port, workers=workers, timeout=timeout)
