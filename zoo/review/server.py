"""The review page's server. It holds patients' pictures, so it answers only its own page, on this machine."""

import io
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import msgspec
from flask import Blueprint, Flask, Response, abort, request, send_file
from PIL import Image
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from zoo.core.errors import ZooError
from zoo.results.decisions import Decision
from zoo.review.session import ConflictError, ReviewSession

_Coordinate = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
_Points = Annotated[list[tuple[_Coordinate, _Coordinate]], msgspec.Meta(max_length=20_000)]
_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",  # The browser keeps no patient's picture on the disk.
}


@dataclass
class _Sent:
    verdict: Literal["accepted", "corrected", "rejected"] | None = None
    note: Annotated[str, msgspec.Meta(max_length=500)] = ""
    eye: Literal["left", "right"] | None = None
    outlines: dict[Literal["disc", "cup"], _Points] | None = None
    after: str | None = None


@dataclass
class _Place:
    x: _Coordinate
    y: _Coordinate


def make_app(session: ReviewSession, token: str) -> Flask:
    """Every address starts with the token. Whoever lacks it learns nothing."""
    app, pages = Flask(__name__, static_folder=None), Blueprint("review", __name__, url_prefix="/<given>")
    app.config["MAX_CONTENT_LENGTH"] = 4_000_000

    @app.url_value_preprocessor
    def admit(endpoint: str | None, values: dict[str, Any] | None) -> None:
        port = request.environ["SERVER_PORT"]
        # A web site can point a name of its own at this machine, or make a browser post here.
        is_ours = request.host in (f"127.0.0.1:{port}", f"localhost:{port}")
        if not is_ours or request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            abort(403)
        if not secrets.compare_digest((values or {}).pop("given", "").encode(), token.encode()):
            abort(403, "Open the address that zoo review has printed.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(ZooError)
    @app.errorhandler(OSError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        status = 409 if isinstance(error, ConflictError) else getattr(error, "code", None) or 400
        return {"error": getattr(error, "description", None) or str(error)}, status

    @pages.get("/")
    def page() -> str:
        return session.page()

    @pages.get("/eye/<key>")
    def eye(key: str) -> dict[str, Any]:
        return session.open(key)

    @pages.post("/eye/<key>")
    def decide(key: str) -> dict[str, Any]:
        sent = asdict(_body(_Sent))
        after = sent.pop("after")
        return session.decide(Decision(entry=key, grader=session.grader, **sent), after)

    @pages.post("/eye/<key>/point")
    def point(key: str) -> dict[str, Any]:
        place = _body(_Place)
        return {"outlines": session.outline_at(key, place.x, place.y)}

    @pages.get("/eye/<key>/photograph.jpg")
    def photograph(key: str) -> Response:
        # Encoded anew: a browser cannot show every format, and the file's own header may name the patient.
        Image.fromarray(session.photograph(key).pixels).save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        return Response(file.getvalue(), mimetype="image/jpeg")

    @pages.get("/<path:path>")
    def picture(path: str) -> Response:
        return send_file(file.absolute()) if (file := session.picture(path)) and file.is_file() else abort(404)

    app.register_blueprint(pages)
    return app


@contextmanager
def listening(session: ReviewSession, port: int = 0) -> Iterator[tuple[BaseWSGIServer, str]]:
    """A server that is ready to `serve_forever`, and its page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # It would print the token and the patients' file names.
    token = secrets.token_urlsafe(24)
    try:
        server = make_server("127.0.0.1", port, make_app(session, token), threaded=True)
    except (SystemExit, OverflowError) as error:
        raise ZooError(f"The port {port} cannot be used. Choose another --port, or leave it out.") from error
    with server:
        yield server, f"http://127.0.0.1:{server.server_port}/{token}/"


def _body[T](kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except msgspec.DecodeError as error:
        raise ZooError(f"The page sent something unexpected: {error}.") from error
