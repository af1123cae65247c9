"""Results go to standard output; progress, notes and errors to standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from indicator.core.output import for_terminal
from indicator.errors import IndicatorError
from indicator.model.manifest import Check, Generation

if TYPE_CHECKING:
    from indicator.serving.hits import Hit


class Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        print(
            f"[{record.created - self._started:5.1f}s] {for_terminal(record.getMessage())}", file=sys.stderr
        )


def run(application: Callable[[], None]) -> None:
    """Run a command with progress shown, and a user's mistake as one message."""
    logger = logging.getLogger("indicator")
    logger.setLevel(logging.INFO)
    logger.handlers = [Progress()]
    try:
        application()
    except IndicatorError as error:
        print("Error:", *map(for_terminal, str(error).split("\n")), file=sys.stderr)
        sys.exit(1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[for_terminal(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def hits(found: Sequence[Hit], first_rank: int = 1) -> None:
    names = list(dict.fromkeys(name for hit in found for name in hit.properties))
    explained = any(hit.reasons for hit in found)
    rows = []
    for rank, hit in enumerate(found, first_rank):
        reasons = ", ".join(f"{reason.item} {reason.share:.0%}" for reason in hit.reasons)
        properties = [hit.properties.get(name, "") for name in names]
        rows.append([rank, hit.item, f"{hit.score:.5g}", hit.source, *properties, *[reasons] * explained])
    table(["rank", "item", "score", "source", *names, *["because of"] * explained], rows)


def published(generation: Generation) -> None:
    model, summary = generation.manifest, generation.manifest.summary
    print(f"Published generation {generation.name}.")
    rows: list[tuple[str, object]] = [
        ("events", f"{summary.events:,}"),
        ("users", f"{summary.users:,}"),
        ("items", f"{summary.items:,}"),
        ("indicators", f"{summary.indicators:,}"),
        *((f"left out: {reason}", f"{count:,}") for reason, count in summary.left_out.items()),
    ]
    if summary.capped_users:
        limit = model.training.max_items_per_user
        rows.append(
            (f"users capped at {limit:,} items", f"{summary.capped_users:,} ({summary.capped_items:,} items)")
        )
    others = [action for action in model.actions if action != model.primary]
    table(["actions", ", ".join([f"{model.primary} (primary)", *others])], rows)
    check(model.check)


def check(found: Check | None) -> None:
    if found is not None:
        verdict = "" if found.kept else " The ranker was clearly worse, so the sum serves."
        print(
            f"MAP@10 on {found.queries:,} held-out queries: ranker {found.ranker:.4f}, sum {found.sum:.4f}, "
            f"trending {found.trending:.4f}.{verdict}"
        )
