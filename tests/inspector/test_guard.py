import signal
import subprocess
import sys

import httpx2
import pytest

from memkiln.errors import MemkilnError, UsageError
from memkiln.inspector.server import listen
from tests.inspector.conftest import serving

pytestmark = pytest.mark.xdist_group("browser")

TOKEN = "a-long-enough-token"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "[::1]:9000"])
def test_loopback_names_work_on_any_forwarded_port(site, host):
    assert site.client.get("/runs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "other.example@localhost", ""])
def test_another_host_name_gets_nothing(site, host):
    response = site.client.get("/", headers={"Host": host})
    assert response.status_code == 403 and "nora" not in response.text


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://127.0.0.1:1"])
def test_a_form_from_elsewhere_changes_nothing(site, origin):
    path = f"/memories/{site.id_of('Is learning Dutch.')}/forget"
    assert site.client.post(path, headers={"Origin": origin} if origin else {}).status_code == 403
    assert "Is learning Dutch." in site.contents("nora")


def test_a_form_that_is_blank_or_too_long_changes_nothing(site):
    path = f"/memories/{site.id_of('Is learning Dutch.')}/correct"
    assert [site.post(path, text=text).status_code for text in (" ", "x" * 2**20)] == [400, 413]
    assert "Is learning Dutch." in site.contents("nora")


@pytest.mark.parametrize("path", ["/", "/nowhere"])
def test_pages_are_neither_cached_nor_framed_and_run_no_inline_code(site, path):
    headers = site.client.get(path).headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert headers["cache-control"] == "no-store"


def test_a_token_is_asked_for_before_anything_is_shown_or_done(store):
    with serving(store, TOKEN) as site:
        refused = [site.client.get("/"), site.post("/runs/1/rollback"), site.post("/sign-in", token="é" + TOKEN)]
        assert all(response.status_code == 401 and "nora" not in response.text for response in refused)
        assert site.client.get("/static/%2E%2E/guard.py").status_code == 404

        site.client.follow_redirects = False
        response = site.post("/sign-in", token=TOKEN, next="//other.example")
        assert response.headers["location"] == "/"
        assert "HttpOnly" in response.headers["set-cookie"] and TOKEN not in response.headers["set-cookie"]
        assert "nora" in site.read("/")


@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", None), ("::", None), ("", None), ("0.0.0.0", "short")])
def test_another_address_is_refused_without_a_good_token(monkeypatch, host, token):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    with pytest.raises(UsageError, match="token"):
        listen(host, 0, token)


def test_a_port_in_use_is_named():
    with listen("127.0.0.1", 0, None) as taken, pytest.raises(MemkilnError, match=r"in use.*--port"):
        listen("127.0.0.1", taken.getsockname()[1], None)


def test_the_command_prints_its_address_and_stops_cleanly(monkeypatch):
    monkeypatch.setenv("MEMKILN_INSPECT_TOKEN", TOKEN)
    command = [sys.executable, "-c", "from memkiln.cli import main; main()", "inspect", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert httpx2.get(url, trust_env=False, timeout=120).status_code == 401
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 0
