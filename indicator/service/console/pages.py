"""The console's pages, rendered on the server. They hold no script."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple
from zlib import crc32

import jinja2
from starlette.responses import HTMLResponse

from indicator.core.vocabulary import Value
from indicator.data.properties import each
from indicator.service.pools import Pool
from indicator.service.refusals import refusal_for
from indicator.service.shop import Shop
from indicator.serving.hits import Answer
from indicator.serving.request import BuyAgain, Recommend, Request, Similar, Together

HITS, LATEST_ITEMS, MATCHES = 8, 12, 48
TINTS = 8
DEFAULT_RECENT = "5"
PICTURE_NAME = re.compile("image|picture|photo|thumbnail|img")
PICTURE_URL = re.compile("https?://|data:image/", re.IGNORECASE)

STYLE = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{b64encode(sha256(STYLE.encode()).digest()).decode()}'; "
        "img-src http: https: data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # the address names a customer, and pictures come from other hosts
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Card(NamedTuple):
    """An item, as a page shows it."""

    item: str
    title: str
    picture: str | None
    properties: Mapping[str, Value]

    @classmethod
    def of(cls, item: str, properties: Mapping[str, Value]) -> Card:
        names = sorted(filter(PICTURE_NAME.search, properties), key=len)
        urls = (str(value) for name in names for value in each(properties[name]))
        others = {name: value for name, value in properties.items() if name not in ("title", *names)}
        return cls(
            item, str(properties.get("title", item)), next(filter(PICTURE_URL.match, urls), None), others
        )

    @property
    def tint(self) -> int:
        """The colour that stands in for a picture. Items of one category share it."""
        return crc32(str(self.properties.get("category", self.item)).encode()) % TINTS


class Console:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self._pool = Pool(threads=2, places=16, patience=20)
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"ago": _ago, "as_text": _as_text}

    async def page(self, query: Mapping[str, str]) -> HTMLResponse:
        try:
            return HTMLResponse(await self._pool.run(partial(self._chosen_page, query)), headers=HEADERS)
        except Exception as error:
            refusal = refusal_for(error)
            page = self._render("layout.html", query, error=str(refusal))
            return HTMLResponse(page, refusal.status, {**HEADERS, **(refusal.headers or {})})

    def _chosen_page(self, query: Mapping[str, str]) -> str:
        render = partial(self._render, query=query, generation=self._shop.generation())
        if user := query.get("user"):
            return render("customer.html", **self._customer(user, query.get("recent") or DEFAULT_RECENT))
        if item := query.get("item"):
            return render("item.html", **self._item(item))
        if text := query.get("find", "").strip():
            return render("matches.html", **self._matches(text))
        return render("home.html", **self._home())

    def _home(self) -> dict[str, Any]:
        newcomer = self._list(Recommend)
        return {"newcomer": newcomer, "cards": self._cards([newcomer]), "experiment": self._experiment()}

    def _customer(self, user: str, recent: str) -> dict[str, Any]:
        history = self._shop.history(user)
        latest = {action: items[::-1][:LATEST_ITEMS] for action, items in history.items()}
        lists = {
            "served": self._list(Recommend, user=user),
            "windowed": self._list(Recommend, user=user, recent=recent),
            "full": self._list(Recommend, user=user, recent="all"),
            "again": self._list(BuyAgain, user=user),
        }
        cards = self._cards(lists.values(), [item for items in latest.values() for item in items])
        return {"user": user, "recent": recent, "history": history, "latest": latest, "cards": cards, **lists}

    def _item(self, item: str) -> dict[str, Any]:
        lists = {"similar": self._list(Similar, item=item), "together": self._list(Together, items=item)}
        return {"item": item, "cards": self._cards(lists.values(), [item]), **lists}

    def _matches(self, text: str) -> dict[str, Any]:
        found = list(islice(self._shop.items_called(text), MATCHES + 1))
        return {"text": text, "cards": self._cards([], found[:MATCHES]), "has_more": len(found) > MATCHES}

    def _experiment(self) -> dict[str, Any] | None:
        if not self._shop.has_experiment():
            return None
        from indicator.evaluation.live.page import table  # these load Arrow, which no call needs
        from indicator.evaluation.live.report import experiment_report

        report = experiment_report(self._shop.location)
        header, rows = table(report)
        return {"report": report, "header": header, "rows": rows}

    def _list(self, kind: type[Request], **options: Any) -> Answer:
        """Looking enters nobody into an experiment."""
        return self._shop.answer(kind.of({"k": HITS, "explain": True, **options}), enter=False)

    def _cards(self, answers: Iterable[Answer], others: Sequence[str] = ()) -> dict[str, Card]:
        hits = [hit for answer in answers for hit in answer.hits]
        items = [
            *others,
            *(hit.item for hit in hits),
            *(reason.item for hit in hits for reason in hit.reasons),
        ]
        found = self._shop.properties(list(dict.fromkeys(items)))
        return {item: Card.of(item, properties) for item, properties in found.items()}

    def _render(self, template: str, query: Mapping[str, str], **values: Any) -> str:
        return self._templates.get_template(template).render(style=STYLE, query=query, **values)


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in ("day", 86_400), ("hour", 3_600), ("minute", 60):
        if (count := int(seconds // length)) > 0:
            return f"{count:,} {unit}{'s' if count > 1 else ''} ago"
    return "just now"


def _as_text(value: Value) -> str:
    """
    >>> _as_text(["uk", "de"]), _as_text(True)
    ('uk, de', 'yes')
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:%Y-%m-%d}" if isinstance(value, datetime) else ", ".join(map(str, each(value)))
