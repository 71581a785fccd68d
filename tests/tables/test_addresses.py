"""Tables at web addresses, served on loopback, and the secrets that those addresses hold."""

import base64
import http.server
import json
import pickle
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from numpy.testing import assert_allclose
from oracle import column, terms

import leastwise as lw
from leastwise.support.addresses import without_secrets

SECRET = "s3cr3t"
CSV = "x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(12))
PAGES = {
    "/t.csv": ("text/csv", CSV.encode()),
    "/my données.csv": ("text/csv", CSV.encode()),
    "/semicolons.csv": ("text/csv", CSV.replace(",", ";").encode()),
    "/other.csv": ("text/csv", b"a,b\n1,2\n"),
    "/word.csv": ("text/csv", (CSV + "oops,3\n").encode()),
    "/declared.csv": ("text/csv; charset=ISO-8859-2", CSV.replace("x", "ą").encode("iso8859-2")),
    "/not utf-8.csv": ("text/plain; charset=utf-8", CSV.replace("x", "é").encode("cp1252")),
    "/not latin.csv": ("text/plain; charset=ISO-8859-1", CSV.replace("x", "é").encode()),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        parts = urlsplit(self.path)
        query = parse_qs(parts.query)
        page = PAGES.get(unquote(parts.path))
        if "to" in query:
            self.send_response(302)
            self.send_header("Location", query["to"][0])
            self.end_headers()
        elif page is None:
            self.send_error(404, f"Nothing at {self.path}")
        else:
            kind, body = page
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", len(body) + ("short" in query))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.logins = []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving() as server:
        yield server


def secret_address(server, name):
    return f"http://me:{SECRET}@{server.host}/{name}?mail=a@b&token={SECRET * 60}#{SECRET}"


def test_a_user_a_password_and_spaces(server):
    model = lw.fit(f"http://me:p%2F@ß€@{server.host}/my données.csv", "y ~ x")
    assert_allclose(column(model), [1, 2])
    assert server.logins == ["Basic " + base64.b64encode("me:p/@ß€".encode()).decode()]


def test_a_password_follows_a_redirect_only_within_its_server(server):
    lw.fit(f"http://me:{SECRET}@{server.host}/?to=/t.csv", "y ~ x")
    assert len(server.logins) == 2
    assert all(server.logins)
    with serving() as other:
        lw.fit(f"http://me:{SECRET}@{server.host}/?to=http://{other.host}/t.csv", "y ~ x")
    assert other.logins == [None]


@pytest.mark.parametrize(
    ("page", "name"), [("declared.csv", "ą"), ("not utf-8.csv", "é"), ("not latin.csv", "é")]
)
def test_a_declared_charset_counts_unless_it_is_a_servers_default(server, page, name):
    assert terms(lw.fit(f"http://{server.host}/{page}", target="y"))[1] == name


def test_a_download_that_is_cut_short(server):
    with pytest.raises(lw.FileError, match="cut short"):
        lw.fit(f"http://{server.host}/t.csv?short=1", "y ~ x")


@pytest.mark.parametrize("is_list", [False, True])
def test_no_result_holds_a_secret(server, tmp_path, is_list):
    address = secret_address(server, "semicolons.csv")
    data = [address, address] if is_list else address
    (tmp_path / "model.json").touch()  # so that it is compared with the inputs
    model = lw.fit(data, "y ~ x", test=data, save=tmp_path / "model.json")
    model.report(tmp_path / "report.html")
    moments = lw.Moments.compute(data, "y ~ x")
    moments.save(tmp_path / "moments.json")
    shown = [json.dumps(model.to_dict()), repr(moments), repr(lw.explore(data))]
    shown += [repr(model), model._repr_html_(), str(pickle.dumps(model))]
    shown += [path.read_text() for path in tmp_path.iterdir()]
    assert server.host in repr(model)
    assert not any(SECRET in text for text in shown)


def test_no_error_holds_a_secret(server):
    good = secret_address(server, "t.csv")
    for data in [
        secret_address(server, "absent.csv"),
        [good, secret_address(server, "other.csv")],
        [secret_address(server, "word.csv"), good],
        Path(good),
        good.replace("http", "ftp"),
        f"http://{server.host}/t.csv?short=1&token={SECRET}",
        f"http://{server.host}?mail=a@b&token={SECRET}",
        *(f"http://127.0.0.1:{SECRET}{mark}{SECRET}@{server.host}/t.csv" for mark in "/?#"),
    ]:
        with pytest.raises(lw.LeastwiseError) as refusal:
            lw.fit(data, "y ~ x")
        assert SECRET not in "".join(traceback.format_exception(refusal.value))


def test_an_address_in_the_wrong_place_keeps_its_secret(server, run):
    address = f"http://me:{SECRET}@{server.host}/t.csv?token={SECRET}"
    for arguments in [
        ("fit", address, address),
        ("fit", address, "y ~ x", address),
        ("predict", address, address),
    ]:
        status, output, errors = run(*arguments)
        assert status != 0
        assert SECRET not in output + errors, errors
    with pytest.raises(lw.LeastwiseError) as refusal:
        lw.load(address)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("user", ["bob:1234/secret", "secret/key", "secret:12?x"])
def test_a_password_with_a_bare_slash_is_hidden_too(user):
    assert without_secrets(f"https://{user}@127.0.0.1/a.csv") == "https://…"
