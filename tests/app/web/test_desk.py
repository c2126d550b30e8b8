"""A working day in the browser. Each test takes one Chromium through several steps."""

import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest

from evalmill.curation.review.queue import pending
from evalmill.dataset.dataset import load_dataset
from evalmill.dataset.decisions import standing_decisions
from tests.support.shop import open_shop
from tests.support.team import Team, is_right, replies

TOKEN = "a-made-up-token"
PHONE = {"width": 390, "height": 800}


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def sign_in(page):
    page.fill("[name=token]", TOKEN)
    click(page, "Sign in")


def test_typed_text_and_the_name_outlast_all_that_a_reviewer_does(page, workspace, queue, app):
    def typed():
        return [page.input_value(f"[name={name}]") for name in ("reference", "note", "reviewer")]

    site = app().base_url
    page.goto(str(site.join("/review")))
    mine = ["在路上", "Asked the courier", "审核员 b"]
    for name, text in zip(("reference", "note", "reviewer"), mine, strict=True):
        page.fill(f"[name={name}]", text)
    page.reload()
    assert typed() == mine
    click(page, "Skip")
    assert (page.input_value("[name=id]"), typed()) == ("two", ["", "", mine[2]])
    page.go_back()
    assert typed() == mine
    click(page, "中文", "link")
    assert typed() == mine
    click(page, "English", "link")
    click(page, "Reject")
    click(page, "Undo")
    assert typed() == mine

    colleague = page.context.browser.new_page()
    colleague.goto(str(site.join("/review")))
    assert colleague.input_value("[name=id]") == "two"
    click(page, "Approve")
    assert "Somebody else has this candidate open" in page.inner_text("main")

    click(page, "Past decisions", "link")
    assert page.inner_text("[data-note]") == mine[1]
    click(page, "a gap", "link")
    page.fill("[name=reference]", "已送达")
    click(page, "Save edits")
    decision = standing_decisions(workspace.project)["one"]
    assert (decision.reviewer, decision.case["reference"]) == (mine[2], "已送达")


def test_calls_are_picked_and_checked_on_a_phone(page, workspace, app):
    open_shop(workspace)
    page.set_viewport_size(PHONE)
    page.goto(str(app().base_url.join("/review?turn=2")))
    assert page.locator("#decision").bounding_box()["y"] < 1.5 * PHONE["height"]
    assert page.get_by_role("button", name="Approve").bounding_box()["y"] < PHONE["height"]

    click(page, "Approve")
    assert "Fill in what should have happened" in page.inner_text("[role=alert]")
    page.locator("[data-call^=refund]").get_by_text("Expect this call").click()
    right = page.input_value("[name=expected_tools]").replace("5", "80")
    page.fill("[name=expected_tools]", right.replace("refund", "refnud"))
    click(page, "Approve")
    assert "no log, mock or schema has a tool 'refnud'" in page.inner_text("[role=alert]").lower()
    assert "--" not in page.inner_text("[role=alert]")
    page.fill("[name=expected_tools]", right)
    click(page, "Approve anyway")

    [case] = load_dataset(workspace.project)
    [call] = case.expected_tools
    assert (case.input, call.name, call.arguments) == (
        "请退款",
        "refund",
        {"order": "A1", "amount": 80},
    )


def test_disagreements_are_read_corrected_and_sampled_again(page, workspace, serve, app):
    team, site = Team(workspace, serve), app().base_url
    workspace.configure(calibration={"sample_size": 9})
    team.run(replies(7, 2))
    workspace.json("label", "sample", "--size", 8)
    team.label(lambda reply: not is_right(reply))
    page.goto(str(site.join("/judges")))
    assert "Weighted kappa" in page.inner_text("main")
    click(page, "See all 8", "link")
    assert page.locator("[data-opinions]").count() == 8

    click(page, "case-", "link")
    reply, before = page.inner_text(".reply .text").strip(), page.inner_text("[data-opinions]")
    assert f"big read: {reply}" in before
    page.fill("[name=note]", "看错了")
    page.reload()
    with page.expect_navigation():
        page.keyboard.press("p" if is_right(reply) else "f")
    assert "看错了" in page.inner_text("[data-opinions]")
    click(page, "Undo")
    assert page.inner_text("[data-opinions]") == before
    assert page.input_value("[name=note]") == "看错了"

    page.fill("[name=reviewer]", "reviewer-b")
    with page.expect_navigation():
        page.click(f"[name=label][value={'pass' if is_right(reply) else 'fail'}]")
    page.goto(str(site.join("/judges")))
    assert page.inner_text("[data-ties]") == "1"
    assert "People tied on 1 output" in team.status["note"]

    page.goto(str(site.join("/label")))
    click(page, "Draw a spot check")
    assert "1 waiting" in page.inner_text("main")
    page.goto(f"{page.url}&reveal=1")
    assert "big read" not in page.content()


@pytest.fixture
def proxy(tmp_path):
    """An HTTPS proxy that, like nginx by default, rewrites Host and adds no header of its own."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: text for name, text in self.headers.items() if name != "Host"}
            url = server.upstream.join(self.path)
            reply = httpx.request(self.command, url, headers=headers, content=body, trust_env=False)
            self.send_response_only(reply.status_code)
            for header in reply.headers.multi_items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        def do_POST(self):
            self.do_GET()

    pem = tmp_path / "proxy.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_behind_an_https_proxy_an_ended_sign_in_loses_nothing(
    page, workspace, queue, app, proxy, monkeypatch
):
    public = f"https://localhost:{proxy.server_port}"
    workspace.configure(web={"public_url": public})
    monkeypatch.setenv("EVALMILL_UI_TOKEN", TOKEN)
    proxy.upstream = app(dagster_url="http://127.0.0.1:1").base_url
    page = page.context.browser.new_page(ignore_https_errors=True)
    page.goto(f"{public}/review?id=two")
    sign_in(page)
    assert "Dagster" not in page.inner_text("header")
    [session] = [each for each in page.context.cookies() if "session" in each["name"]]
    assert (session["secure"], session["httpOnly"]) == (True, True)

    page.fill("[name=reference]", "可以退款")
    page.fill("[name=reviewer]", "reviewer-b")
    page.context.clear_cookies(name=session["name"])
    click(page, "Approve")
    sign_in(page)
    click(page, "Approve")

    assert page.url == f"{public}/review?id=one"
    assert [case.reference for case in load_dataset(workspace.project)] == ["可以退款"]
    assert [each.id for each in pending(workspace.project)] == ["one"]
    click(page, "Sign out")
    assert page.goto(f"{public}/review").status == 401
