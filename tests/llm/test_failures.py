import asyncio
import gzip
import json
import shutil
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import pytest

from evalmill.core.errors import Halt, Outage
from tests.support.server import Response, completion

AT_ONCE = {"retry-after-ms": 0}


def in_turn(*responses):
    waiting = iter(responses)
    return lambda _: next(waiting)


@pytest.mark.parametrize(
    "failure",
    [
        *(Response(b"busy", status, AT_ONCE) for status in (408, 409, 429, 500, 529)),
        Response(b"odd", 400, AT_ONCE | {"x-should-retry": "true"}),
        Response(b"later", 503, {"Retry-After": formatdate(0, usegmt=True)}),
        Response(b"<html>"),
        None,
    ],
)
def test_a_passing_failure_is_retried(serve, chat, failure):
    server = serve(in_turn(failure, completion("Hello")))

    assert chat(server.model()).text == "Hello"


@pytest.mark.parametrize(
    "failure",
    [
        Response(b"bad request", 400),
        Response(b"down", 500, {"x-should-retry": "false"}),
        Response(b"come back tomorrow", 429, {"Retry-After": 86400}),
        Response(b"x" * (32 * 2**20 + 1)),
    ],
)
def test_a_hopeless_failure_is_an_outage_at_once(serve, chat, failure):
    server = serve(lambda _: failure)

    with pytest.raises(Outage):
        chat(server.model())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (Response({"error": {"code": "insufficient_quota"}}, 429), "no quota"),
        (Response(b"Insufficient Balance", 402), "no quota"),
        (Response(b"Incorrect API key", 401), "refused the key"),
    ],
)
def test_a_bad_key_or_a_spent_quota_halts(serve, chat, failure, cause):
    server = serve(lambda _: failure)

    with pytest.raises(Halt, match=cause):
        chat(server.model())
    assert len(server.requests) == 1


def test_the_wait_that_a_server_asks_for_is_kept_and_not_counted_as_latency(serve, chat, caplog):
    server = serve(in_turn(Response(b"", 429, {"Retry-After": "0.7"}), completion("Hello")))
    started = time.perf_counter()

    reply = chat(server.model())

    assert time.perf_counter() - started - reply.seconds >= 0.7
    assert "HTTP 429. Waiting 0.7 s" in caplog.text


def test_a_server_that_hangs_is_an_outage(serve, chat):
    server = serve(lambda _: time.sleep(1))

    with pytest.raises(Outage, match=r"did not answer in 0\.05 s"):
        chat(server.model(timeout=0.05, retries=0))


def test_a_call_that_times_out_or_is_cancelled_disturbs_no_other(serve, use):
    released = threading.Event()

    def answer(request):
        said = request.json["messages"][-1]["content"]
        if said == "hang":
            released.wait()
        return completion(str(len(said)))

    async def act(model):
        def ask(text, **options):
            return asyncio.create_task(model.chat([{"role": "user", "content": text}], **options))

        late, dropped = ask("hang", deadline=0.2), ask("hang")
        # The longest is more than a socket takes in one write.
        replies = await asyncio.gather(*(ask("x" * size) for size in (1, 100, 8_000_000)))
        dropped.cancel()
        failures = await asyncio.gather(late, dropped, return_exceptions=True)
        released.set()
        return [reply.text for reply in (*replies, await ask("on"))], list(map(type, failures))

    texts, failures = use(serve(answer).model(), act)

    assert texts == ["1", "100", "8000000", "2"]
    assert failures == [TimeoutError, asyncio.CancelledError]


def test_a_header_cannot_smuggle_in_another(serve, chat):
    server = serve(lambda _: completion("Hello"))

    with pytest.raises(Outage, match="header that HTTP can't carry"):
        chat(server.model(headers={"x-team": "a\r\nx-admin: yes"}))
    assert not server.requests


def test_a_reply_past_the_limit_is_refused_and_not_asked_for_again(serve, chat, monkeypatch):
    monkeypatch.setattr("evalmill.llm.http.MAX_REPLY_BYTES", 2**20)
    server = serve(lambda _: completion("a" * 2**21))

    with pytest.raises(Outage, match="sent over 1 MB"):
        chat(server.model())
    assert len(server.requests) == 1


def test_a_reply_that_comes_compressed_unasked_is_read(serve, chat):
    body = gzip.compress(json.dumps(completion("Hello").body).encode())

    assert (
        chat(serve(lambda _: Response(body, 200, {"Content-Encoding": "gzip"})).model()).text
        == "Hello"
    )


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used_unless_the_host_is_exempt(serve, chat, monkeypatch, variable):
    proxy, server = serve(lambda _: completion("By proxy")), serve(lambda _: completion("Direct"))
    for inherited in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.delenv(inherited, raising=False)
    monkeypatch.setenv(variable, proxy.url.replace("://", "://bot:p%40ss@"))

    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    assert chat(server.model()).text == "By proxy"
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic Ym90OnBAc3M="
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert chat(server.model()).text == "Direct"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_certificate_is_refused_until_its_signer_is_trusted(serve, chat, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    options += " -addext subjectAltName=IP:127.0.0.1"
    key_and_certificate = subprocess.check_output(["openssl", *options.split(), "-keyout", "-"])
    pem.write_bytes(key_and_certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = serve(lambda _: completion("Hello"))
    server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], True), ("", 0))
    model = server.model(base_url=server.url.replace("http", "https"), retries=0)

    with pytest.raises(Outage, match=r"(?s)self.signed certificate.*SSL_CERT_FILE"):
        chat(model)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "mistyped.pem"))
    with pytest.raises(Outage, match=r"mistyped\.pem"):
        chat(model)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert chat(model).text == "Hello"


def test_a_key_that_is_refused_with_http_400_stops_the_run(serve, chat):
    server = serve(lambda _: Response({"error": {"message": "API key not valid."}}, 400))

    with pytest.raises(Halt, match="refused the key"):
        chat(server.model())


def test_a_url_keeps_its_escapes_and_its_login_becomes_a_header(serve, chat):
    server = serve(lambda _: completion("Hello"))
    url = server.url.replace("://", "://bot:p%40ss@") + "/a%2Fb%3Ac/模型"

    chat(server.model(base_url=url))

    [request] = server.requests
    assert "/a%2Fb%3Ac/%E6%A8%A1%E5%9E%8B/" in request.path
    assert request.headers["authorization"] == "Basic Ym90OnBAc3M="
