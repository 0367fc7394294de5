"""The studio's HTTP server. It listens on the loopback interface and accepts only same-origin requests."""

import mimetypes
import socket
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.errors import InputError
from actionlet.io.files import restrict_to_directory
from actionlet.io.video.reader import is_video_file
from actionlet.measurement.segmentation import find_repetitions
from actionlet.report import player
from actionlet.serialization.container import serialize_model
from actionlet.studio import preview
from actionlet.studio.manifest_editor import SegmentChange
from actionlet.studio.training import TrainingSession
from actionlet.studio.workspace import Workspace

# The size limit of a request body, except for a webcam recording.
MAX_REQUEST_BYTES = 8 << 20
# The size limit of an uploaded webcam recording, which may be several minutes long.
MAX_WEBCAM_RECORDING_BYTES = 256 << 20
# A recording is subsampled to at most this many frames before it is sent to the browser's player.
MAX_PLAYER_FRAMES = 120_000
# A request for a video frame is rejected unless the absolute value of its `time` parameter is below this limit.
MAX_FRAME_TIME_SECONDS = 1e9

_WEBCAM_RECORDING_ROUTE = "/api/webcam-recording"
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

BinaryBody = Annotated[bytes, Body(media_type="application/octet-stream")]


def make_app(workspace: Workspace, port: int) -> FastAPI:
    """Create the application that serves the studio's static files and JSON API.

    Parameters
    ----------
    workspace
        The directory of recordings. Request handlers read no recording outside it.
    port
        The server's port, which the Host header of every request must name.

    Returns
    -------
    FastAPI
        The ASGI application.
    """
    app = FastAPI(openapi_url=None)
    training_session = TrainingSession(workspace)
    # On Windows, `mimetypes` reads the registry, which may map .js and .css to text/plain. Browsers refuse to load a
    # script or style sheet that is served with that type.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")

    @app.middleware("http")
    async def validate_request(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Reject cross-origin and oversized requests, and restrict file access to the workspace."""
        if not _is_allowed_origin(request, port):
            return Response("The studio accepts only same-origin requests.", 403)
        is_webcam_recording = request.url.path == _WEBCAM_RECORDING_ROUTE
        max_body_bytes = MAX_WEBCAM_RECORDING_BYTES if is_webcam_recording else MAX_REQUEST_BYTES
        # A chunked body has no declared length, so it cannot be checked against `max_body_bytes`.
        is_chunked = "transfer-encoding" in request.headers
        if is_chunked or int(request.headers.get("content-length", 0)) > max_body_bytes:
            return Response(f"The request body is limited to {max_body_bytes >> 20} MB.", 413)
        with restrict_to_directory(workspace.directory):
            response = await call_next(request)
        response.headers.update(_RESPONSE_HEADERS)
        return response

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def report_error(request: Request, error: Exception) -> Response:
        """Return the message of `error` as JSON for the page to show.

        The status is 200, because an error status would also log a failed request in the browser's console.
        """
        return JSONResponse({"error": workspace.format_message(str(error))})

    _add_annotation_routes(app, workspace, training_session)
    _add_video_routes(app, workspace, training_session)
    app.mount("/shared", StaticFiles(directory=Path(player.__file__).parent / "static"))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _is_allowed_origin(request: Request, port: int) -> bool:
    """Return whether `request` is addressed to the loopback host at `port` and comes from the studio's page.

    Another site may link to the page at "/", but may not request anything else.
    """
    host = request.headers.get("host")
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
        return False
    expected_origin = f"http://{host}"
    if request.headers.get("origin", expected_origin) != expected_origin:
        return False
    return request.headers.get("sec-fetch-site", "none") in ("none", "same-origin") or request.url.path == "/"


def _add_annotation_routes(app: FastAPI, workspace: Workspace, training_session: TrainingSession) -> None:
    """Register the routes that load recordings, edit the manifest, and train and apply the model."""

    @app.get("/api/state")
    def get_state() -> Response:
        """Return the recordings, the manifest's rows and a summary of the model."""
        return JSONResponse(workspace.get_state() | {"model": training_session.get_state()})

    @app.get("/api/progress")
    def get_progress() -> dict[str, Any]:
        """Return the progress of the running training or action detection task."""
        return {"progress": training_session.progress}

    @app.get("/api/recording")
    def get_recording(path: str) -> Response:
        """Return the recording at `path` in the player's format."""
        clip = workspace.load_recording(path)
        recording_metadata = {
            "name": path,
            "notes": [convert_arguments_to_flags(note) for note in clip.notes],
            "personIds": clip.people,
            "hasColor": is_video_file(Path(path)),
        }
        return JSONResponse(player.serialize_clip(clip, MAX_PLAYER_FRAMES) | recording_metadata)

    @app.post("/api/changes")
    def apply_changes(changes: list[SegmentChange]) -> Response:
        """Apply `changes` to the manifest, and return the new state."""
        workspace.apply_changes(changes)
        return get_state()

    @app.post("/api/train")
    def train_model() -> Response:
        """Train a model on the current annotations, and return the new state."""
        training_session.train_model()
        return get_state()

    @app.post("/api/propose")
    def propose_events(path: str) -> dict[str, Any]:
        """Return the events that the model detects in the recording at `path`."""
        return {"events": [asdict(event) for event in training_session.propose_events(path)]}

    @app.get("/api/model")
    def download_model() -> Response:
        """Return a model file that is trained on the current annotations."""
        headers = {"Content-Disposition": 'attachment; filename="model.actionlet"'}
        return Response(serialize_model(training_session.ensure_current_model()), headers=headers)


def _add_video_routes(app: FastAPI, workspace: Workspace, training_session: TrainingSession) -> None:
    """Register the routes that render video frames and receive webcam input."""
    # `live_sessions` holds the running webcam preview, or is empty before the first preview starts.
    live_sessions: list[preview.LivePreviewSession] = []

    @app.get("/api/frame")
    def render_frame(path: str, time: float) -> Response:
        """Return the colour or depth frame of the recording at `path` that is nearest to `time` in seconds."""
        # A `time` of NaN also fails this comparison, and so raises the InputError below.
        if abs(time) < MAX_FRAME_TIME_SECONDS:
            recording_path = workspace.resolve_path(path)
            if is_video_file(recording_path):
                jpeg_content = preview.render_color_frame(recording_path, time, workspace.options)
                return Response(jpeg_content, media_type="image/jpeg")
            if (depth_video := workspace.load_recording(path).depth) is not None:
                return Response(preview.render_depth_frame(depth_video, time), media_type="image/png")
        raise InputError(f"{path}: has no frame at {time:g} s.")

    @app.post(_WEBCAM_RECORDING_ROUTE)
    def save_webcam_recording(content: BinaryBody, is_mp4: bool = False) -> dict[str, Any]:
        """Save a video as MP4 if `is_mp4` is True, else as WebM. Return its path and each repetition's time span."""
        relative_path = workspace.save_webcam_recording(content, "mp4" if is_mp4 else "webm")
        repetition_spans = find_repetitions(workspace.load_recording(relative_path))
        return {"path": relative_path, "spans": repetition_spans.tolist()}

    @app.post("/api/live/start")
    def start_live_session() -> dict[str, Any]:
        """Start a live preview with an up-to-date model, and close any previous session."""
        session = preview.LivePreviewSession(training_session.ensure_current_model(), workspace.options)
        while live_sessions:
            live_sessions.pop().close()
        live_sessions.append(session)
        return {}

    @app.post("/api/live")
    def process_live_frame(content: BinaryBody, time: float) -> dict[str, Any]:
        """Pass a JPEG frame, captured at `time` in seconds, to the live preview."""
        if not live_sessions:
            raise InputError("No live preview is running. Press Try the model again.")
        return live_sessions[0].process_frame(time, content)


def run_server(workspace: Workspace, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve the studio on 127.0.0.1 until the process is interrupted.

    Parameters
    ----------
    workspace
        The directory of recordings.
    port
        The TCP port, or 0 for any free port.
    on_ready
        Called with the studio's URL once the socket is listening.
    """
    try:
        server_socket = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used. Choose another with `port`.") from error
    with server_socket:
        bound_port = server_socket.getsockname()[1]
        config = uvicorn.Config(
            make_app(workspace, bound_port), log_level="warning", timeout_graceful_shutdown=2
        )
        server = uvicorn.Server(config)
        on_ready(f"http://127.0.0.1:{bound_port}/")
        server.run([server_socket])
