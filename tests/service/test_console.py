"""The console, in Chromium."""

import os
import shutil
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright
from services import KEYS, WRITE_KEY, serving
from shops import START, client, ids, publish, shop_rows

import indicator

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>Bold</b> mug"
ODD_ID = 'a&b #"1"/ü'
SQUARE = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
ITEMS = [f"{letter}{digit}" for letter in "abcdef" for digit in range(10)]
TITLES = {item: f"Thing {item.upper()}" for item in ITEMS} | {
    "a1": MARKUP,
    "a2": "W" * 300,
    ODD_ID: "Odd jug",
}
PICTURES = {"a0": f"data:image/svg+xml;base64,{b64encode(SQUARE).decode()}", "a1": "javascript:alert(1)"}
BOUGHT = ["b0", "b1", "b2", "a1", "a0"]
ROWS = shop_rows() + [("ann", item, START + n, "purchase") for n, item in enumerate(BOUGHT)]
WIDE, NARROW = {"width": 1400, "height": 900}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("console") / "shop"
    rows = [
        {"item": item, "title": title, "image_link": PICTURES.get(item)} for item, title in TITLES.items()
    ]
    publish(target, ROWS, pa.Table.from_pylist(rows))
    return target


@pytest.fixture(scope="module")
def service(folder):
    with serving(folder, keys=KEYS) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "The console's tests need Chromium on the PATH."
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet, chromium_sandbox=not is_root)


@pytest.fixture(params=[WIDE, NARROW], ids=["wide", "narrow"])
def page(request, browser, service):
    login = {"username": "ann", "password": WRITE_KEY}
    with browser.new_context(viewport=request.param, http_credentials=login, base_url=service.url) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto("/")
        yield page
        assert complaints == []
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param["width"]


def titles(page, section):
    return page.locator(f"#{section} a").all_text_contents()


def find(page, label, text, button):
    page.get_by_label(label).fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def test_a_customer_has_a_history_and_lists_from_the_latest_n_and_from_all(page, folder):
    find(page, "Customer id", "ann", "Find customer")
    find(page, "Items that count", "2", "Compare")
    shop = client(folder)
    lists = {
        "history": BOUGHT[::-1],
        "served": ids(shop.recommend("ann", k=8)),
        "latest": ids(shop.recommend("ann", k=8, recent=2)),
        "full": ids(shop.recommend("ann", k=8, recent="all")),
        "buy-again": ids(shop.buy_again("ann", k=8)),
    }
    for section, items in lists.items():
        assert titles(page, section) == [TITLES[item] for item in items]
    assert page.locator("#latest mark").count() == len(set(lists["latest"]) - set(lists["full"])) > 0
    expect(page.locator("#latest")).to_contain_text("because of")
    latest, full = (page.locator(section).bounding_box() for section in ("#latest", "#full"))
    assert (latest["y"] == full["y"]) == (page.viewport_size == WIDE)


def test_an_item_is_found_by_its_title_and_has_its_picture_and_placements(page, folder):
    find(page, "Item title or id", "a0 THING", "Find item")
    with page.expect_navigation():
        page.get_by_role("link", name="Thing A0").click()
    shop = client(folder)
    assert titles(page, "similar") == [TITLES[item] for item in ids(shop.similar("a0", k=8))]
    assert titles(page, "together") == [TITLES[item] for item in ids(shop.together("a0", k=8))]
    expect(page.locator("#properties img")).to_have_js_property("naturalWidth", 9)


def test_text_from_the_catalogue_and_the_address_stays_text(page):
    find(page, "Item title or id", MARKUP, "Find item")
    assert titles(page, "matches") == [MARKUP]
    assert page.locator("img, b").count() == 0
    find(page, "Item title or id", ODD_ID, "Find item")
    page.get_by_role("link", name="Odd jug").click()
    expect(page.locator("h1")).to_contain_text(ODD_ID)


def test_the_first_page_has_the_generation_and_the_experiment_which_looking_does_not_enter(
    page, folder, tmp_path
):
    (tmp_path / "test.toml").write_text('name = "window"\n[arms.whole]\n[arms.short]\nrecent = 1\n')
    indicator.start_experiment(folder, tmp_path / "test.toml")
    page.goto("/?user=ann")
    expect(page.locator("#served")).to_contain_text(client(folder).arm("ann"))
    page.goto("/")
    expect(page.locator("#experiment")).to_contain_text("0 have entered")
    expect(page.locator("h1")).to_contain_text(indicator.status(folder).serving)
    expect(page.locator("#generation")).to_contain_text("days ago")
    indicator.stop_experiment(folder)


def test_bad_input_gets_a_page_that_names_it(service):
    response = service.http.get("/?user=ann&recent=<i>", auth=("", WRITE_KEY))
    assert response.status_code == 400
    assert "&#39;recent&#39; cannot be &#39;&lt;i&gt;&#39;" in response.text


def test_another_sites_page_can_neither_write_nor_read(browser, folder):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html></html>")

    calls = """async url => {
        const body = new Blob([JSON.stringify({user: "ann"})]);
        await fetch(url + "/v1/forget", {method: "POST", mode: "no-cors", body}).catch(() => {});
        const reply = await fetch(url + "/v1/history", {method: "POST", body}).catch(() => null);
        return reply ? reply.text() : "blocked";
    }"""
    with HTTPServer(("127.0.0.1", 0), Blank) as site, serving(folder) as keyless, browser.new_page() as page:
        threading.Thread(target=site.handle_request, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        assert page.evaluate(calls, keyless.url) == "blocked"
        assert keyless.metric("indicator_errors_total", status="403") == 2
    assert client(folder).history("ann") == {"purchase": BOUGHT}
