import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memkiln.llm.transport import Endpoint, Response, send


@pytest.mark.parametrize(("path", "prefix"), [("", ""), ("/v1", "/v1"), ("/v1/", "/v1")])
def test_a_call_goes_below_the_base_url_and_does_not_describe_the_machine(path, prefix):
    seen = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.path, self.headers["Authorization"], self.headers["X-Stainless-OS"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        response = send(Endpoint(f"http://127.0.0.1:{server.server_port}{path}", "key", 30), b"{}")
    assert response == Response(200, {})
    assert seen == [(f"{prefix}/chat/completions", "Bearer key", None)]
