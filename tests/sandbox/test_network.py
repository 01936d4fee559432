import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path, _, query = self.path.partition("?")
        echo = [self.command, self.headers["Host"], self.headers["Content-Type"], sent]
        body = json.dumps(echo).encode()
        if path == "/rows.csv":
            body = b"n\n1\n2\n"
        self.send_response({"/missing": 404, "/redirect": 302}.get(path, 200))
        self.send_header("Connection", "close")
        self.send_header("Set-Cookie", "seen=" + self.headers.get("Cookie", "no")[:4])
        if path == "/redirect":
            self.send_header("Location", query)
        if path == "/chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"2\r\n[1\r\n3\r\n,2]\r\n0\r\n\r\n"
        else:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    servers = []

    def start(tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


CLIENTS = {"hosts": ["127.0.0.1"], "imports": ["requests", "httpx", "pandas"]}
FETCH = "import json, urllib.request\nreturn json.load(urllib.request.urlopen(args[0], timeout=20))"


def test_a_granted_host_answers_plain_and_chunked(run, serve):
    server = serve()
    assert run(FETCH, server.url + "/a?b=1", hosts=[server.host]) == ["GET", server.host, None, ""]
    assert run(FETCH, server.url + "/chunked", hosts=["127.0.0.1"]) == [1, 2]
    assert server.seen == ["/a?b=1", "/chunked"]


def test_a_post_carries_its_body_and_headers_but_not_another_host(run, serve):
    body = """
        import json
        from urllib.request import Request, urlopen
        headers = {"Content-Type": "application/json", "Host": "other.invalid"}
        return json.load(urlopen(Request(args[0], b'{"n": 1}', headers)))
    """
    server = serve()
    echo = run(body, server.url, hosts=[server.host])
    assert echo == ["POST", server.host, "application/json", '{"n": 1}']


def test_a_404_is_an_http_error_and_is_not_tried_again(run, failure, serve):
    body = """
        import urllib.error, urllib.request
        try:
            urllib.request.urlopen(args[0])
        except urllib.error.HTTPError as error:
            return error.code, error.read()[:6]
    """
    server = serve()
    assert run(body, server.url + "/missing", hosts=[server.host]) == (404, b'["GET"')
    error = failure(FETCH, server.url + "/missing", hosts=[server.host], max_attempts=3)
    assert (error.error_type, error.exception, len(server.seen)) == ("execution", "HTTPError", 2)


def test_each_redirect_is_checked_against_the_grant(run, failure, serve):
    first, second = serve(), serve()
    url = f"{first.url}/redirect?{second.url}/end"
    assert f"hosts=[{second.host!r}]" in str(failure(FETCH, url, hosts=[first.host]))
    assert second.seen == []
    assert run(FETCH, url, hosts=[first.host, second.host])[1] == second.host


@pytest.mark.parametrize("has_another_grant", [False, True])
def test_a_denial_names_the_host_even_if_caught(failure, serve, has_another_grant):
    server, hosts = serve(), [serve().host] * has_another_grant
    body = "import urllib.request as r\ntry:\n    r.urlopen(args[0])\nexcept Exception:\n    pass"
    error = failure(body, server.url, hosts=hosts)
    assert (error.error_type, server.seen) == ("denied", [])
    assert f"hosts=[{server.host!r}]" in str(error)


def test_a_grant_gives_no_raw_socket(failure, serve):
    server = serve()
    body = "import socket\nsocket.create_connection(('127.0.0.1', args[0]))"
    error = failure(body, server.server_port, hosts=[server.host])
    assert error.error_type == "denied"
    assert "urllib.request" in str(error)


def test_a_silent_server_cannot_outlast_the_deadline(failure, serve):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        assert failure(FETCH, f"http://{host}", hosts=[host], timeout=0.3).error_type == "timeout"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https_trusts_what_the_host_trusts(run, failure, serve, tmp_path, monkeypatch):
    command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"""
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    server = serve(tls)
    error = failure(FETCH, server.url, hosts=[server.host])
    assert error.error_type == "execution"
    assert "CERTIFICATE_VERIFY_FAILED" in str(error)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    assert run(FETCH, server.url, hosts=[server.host])[0] == "GET"
    for client in ("requests", "httpx"):
        body = f"import {client}\nreturn {client}.get(args[0]).json()[0]"
        assert run(body, server.url, **CLIENTS) == "GET"


@pytest.mark.parametrize(
    "query",
    [
        "socket.gethostbyname('localhost')",
        "socket.gethostbyname_ex('localhost')",
        "socket.getaddrinfo('localhost', 80, type=socket.SOCK_STREAM)",
        "socket.getaddrinfo(b'localhost', None, socket.AF_INET)",
    ],
)
def test_a_name_is_looked_up_only_with_a_grant(run, failure, query):
    body = f"import socket\nreturn {query}"
    assert run(body, hosts=["localhost"]) == eval(query)
    assert "hosts=['localhost" in str(failure(body))
    assert "hosts=['localhost']" in str(failure(body, hosts=["127.0.0.1"]))


@pytest.mark.parametrize("session", ["requests.Session()", "httpx.Client()"])
def test_a_clients_session_works_through_the_host(run, serve, session, capfd):
    body = f"""
        import httpx, requests
        with {session} as session:
            first = session.get(args[0] + "/a", params={{"q": "é b"}}, timeout=20)
            posted = session.post(args[0], json=[1])
            return posted.json(), session.get(args[0] + "/chunked").json(), session.cookies["seen"]
    """
    server = serve()
    posted = ["POST", server.host, "application/json", "[1]"]
    assert run(body, server.url, **CLIENTS) == (posted, [1, 2], "seen")
    assert server.seen[0] == "/a?q=%C3%A9+b"
    assert capfd.readouterr().err == ""


def test_clients_stream_and_run_side_by_side(run, serve):
    body = """
        import asyncio, httpx, requests
        url = args[0] + "/rows.csv"

        async def both():
            async with httpx.AsyncClient() as client:
                return [r.text for r in await asyncio.gather(client.get(url), client.get(url))]

        with httpx.stream("GET", url) as response:
            lines = [*response.iter_lines()]
        return (
            lines,
            [*requests.get(url, stream=True).iter_lines()],
            asyncio.run(both()),
            requests.post(args[0], data=iter([b"a", b"b"])).json()[2:],
            httpx.post(args[0], content=iter([b"a", b"b"])).json()[2:],
        )
    """
    assert run(body, serve().url, **CLIENTS) == (
        ["n", "1", "2"],
        [b"n", b"1", b"2"],
        ["n\n1\n2\n"] * 2,
        [None, "ab"],
        [None, "ab"],
    )


@pytest.mark.parametrize(
    ("client", "get"),
    [("requests", "get(args[0])"), ("httpx", "get(args[0], follow_redirects=True)")],
)
def test_a_clients_redirects_are_checked(run, failure, serve, client, get):
    first, second = serve(), serve()
    url = f"{first.url}/redirect?{second.url}/end"
    body = (
        f"import {client}\ntry:\n    return {client}.{get}.json()[1]\nexcept Exception:\n    pass"
    )
    error = failure(body, url, hosts=[first.host], imports=[client])
    assert f"hosts=[{second.host!r}]" in str(error)
    assert second.seen == []
    assert run(body, url, **CLIENTS) == second.host


@pytest.mark.parametrize("client", ["requests", "httpx"])
def test_a_clients_http_error_is_not_blamed_on_the_code(scripted, serve, client):
    server = serve()
    code = f"import {client}\nresult = {client}.get(args[0]).raise_for_status() and None"
    agent, provider = scripted({"fetch": code}, tolerant=True, **CLIENTS)
    assert agent.fetch(server.url).status == "ok"
    for _ in range(2):
        assert "404" in agent.fetch(server.url + "/missing").error_message
    assert len(provider.requests) == 1


@pytest.mark.parametrize("client", ["requests", "httpx"])
def test_a_client_raises_its_own_time_out(run, client):
    body = f"""
        import {client}
        try:
            {client}.get(args[0], timeout=0.05)
        except {client}.ReadTimeout:
            return "slow"
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert run(body, f"http://127.0.0.1:{listener.getsockname()[1]}", **CLIENTS) == "slow"


@pytest.mark.kernel("compiled packages")
def test_pandas_reads_from_a_granted_host(run, serve):
    body = "import pandas\nreturn pandas.read_csv(args[0] + '/rows.csv').n.tolist()"
    assert run(body, serve().url, **CLIENTS) == [1, 2]
