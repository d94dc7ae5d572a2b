"""Who may talk to the inspector. Any web page can make a browser send requests to a port on loopback."""

import ipaddress
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memkiln.inspector.inputs import read_form
from memkiln.inspector.rendering import error_page, render

SIGN_IN = "/sign-in"

_HOST = re.compile(r"(?:\[(?P<literal>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?")
_LOCAL_PATH = re.compile(r"/(?!/)[\w~@.%&=?+/-]*", re.ASCII)
_MOST_FORM_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser's own forms would send `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A copy in the browser's cache would outlive an erasure.
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """No name is looked up: whoever owns a name can point it at loopback."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # What a browser holds in place of the token. A restart signs everyone out.
        self._ticket = secrets.token_urlsafe(32)
        # Cookies ignore ports, so two inspectors on one host need two names.
        self._cookie = f"memkiln-{secrets.token_hex(4)}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        answer = self._refusal(request) or await self._challenge(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        found = _HOST.fullmatch(host)
        # A token's cookie belongs to one host name, so with a token no other name gets anything.
        if not found or not (self._token or is_loopback(found["literal"] or found["name"])):
            remedy = "Open it as localhost or 127.0.0.1, or start it with `--token` to use another name."
            return error_page(403, "Unknown host", f"The inspector does not answer under this name. {remedy}")
        reads = request.method in ("GET", "HEAD")
        if not (reads and origin is None) and origin not in (f"http://{host}", f"https://{host}"):
            cause = "This request did not come from one of the inspector's own pages, so nothing was done."
            return error_page(403, "Request refused", cause, "A proxy in front of it must pass on the Host header.")
        length = request.headers.get("content-length", "")
        if not reads and not (length.isdecimal() and int(length) <= _MOST_FORM_BYTES):
            return error_page(413, "Too much text", "A form must state its length, and hold at most 1 MB.")
        return None

    async def _challenge(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._token or path.startswith("/static/"):
            return None
        if (request.method, path) == ("POST", SIGN_IN):
            form = await read_form(request)
            # Only a path on this host, or a link could send someone elsewhere after signing in.
            target = next(filter(_LOCAL_PATH.fullmatch, form.getlist("next")), "/")
            if not _same(form.get("token", ""), self._token):
                return render("sign_in", 401, wrong=True, target=target)
            response = RedirectResponse(target, 303)
            secure = request.headers["origin"].startswith("https:")
            response.set_cookie(self._cookie, self._ticket, httponly=True, samesite="lax", secure=secure)
            return response
        if _same(request.cookies.get(self._cookie, ""), self._ticket):
            return None
        target = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" and path != SIGN_IN else "/"
        return render("sign_in", 401, wrong=False, target=target)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))
