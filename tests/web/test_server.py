"""The server that any page runs on, here with a page of one line, on loopback."""

import http.client
from urllib.parse import urlsplit

import pytest

werkzeug = pytest.importorskip("werkzeug")
server = pytest.importorskip("mstknn.web.server")
PAGE = f'<link rel="icon" href="data:,"><script src="{server.CONNECTION_SCRIPT}"></script>study'
APP = werkzeug.Response(PAGE, mimetype="text/html")
PATHS = ("/", "/any/route", server.CONNECTION_SCRIPT, "/_alive")


@pytest.fixture(scope="module")
def address():
    with server.serving(APP, server.listen(0)) as served:
        yield urlsplit(served)


def fetch(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(address.hostname, address.port)
    connection.request(method, path, None, headers)
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


def test_every_route_needs_the_token_or_its_cookie(address):
    assert address.hostname == "127.0.0.1"
    cookie, *flags = fetch(address, f"/?{address.query}").headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(flags)
    for path in PATHS:
        assert fetch(address, path, Cookie=cookie).status == 200
        for refused in (
            fetch(address, path),
            fetch(address, path, "POST"),
            fetch(address, f"{path}?token="),
            fetch(address, f"{path}?token=%C3%A9"),
            fetch(address, f"{path}?{address.query[:-1]}"),
            fetch(address, path, Cookie=cookie[:-1]),
        ):
            assert (refused.status, refused.headers["Set-Cookie"]) == (403, None)
            assert "address that mstknn serve printed" in refused.text


def test_only_requests_addressed_to_this_computer_are_answered(address):
    path = f"/?{address.query}"
    tunnelled = fetch(address, path, Host="localhost:9000")
    assert tunnelled.headers["Set-Cookie"].startswith("mstknn-9000=")
    for host in "other.test", "localhost.other.test:80", "localhost:1@other.test", "":
        assert fetch(address, path, Host=host).status == 403
    for origin in "http://other.test", "http://127.0.0.1:1":
        assert fetch(address, path, Origin=origin).status == 403


def test_a_tab_learns_that_its_server_stopped_or_restarted(chromium, address):
    from playwright.sync_api import expect

    def says(text):
        expect(tab.locator("#connection")).to_contain_text(text, timeout=20_000)

    def asks():
        tab.evaluate("() => { window.reply = 0; fetch('/').then((r) => window.reply = r.status) }")

    with chromium.new_context() as browser:
        tab, other = browser.new_page(), browser.new_page()
        with server.serving(APP, server.listen(0)) as first:
            tab.goto(first)
            assert "token" not in tab.url
            other.goto(address.geturl())  # A server on another port leaves our cookie alone.
            assert tab.reload().status == 200

            browser.set_offline(True)  # As when a tunnel drops.
            asks()
            says("does not answer")
            expect(tab.locator("#working")).to_be_visible()
            browser.set_offline(False)
            tab.wait_for_function("() => window.reply == 200")
            expect(tab.locator("#connection")).to_be_hidden()
        asks()
        says("does not answer")
        with server.serving(APP, server.listen(urlsplit(first).port)) as second:
            says("restarted, so this page is out of date. Open the new address")
            other.goto(second)
            says("out of date. Reload this page")
            assert tab.evaluate("() => window.reply") == 0  # The new server's answer never came.
            assert tab.reload().status == 200
