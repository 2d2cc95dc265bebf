"""The command that runs the HTTP service: serve."""

import dataclasses

from rankview import _parsing
from rankview.cli import _options
from rankview.cli._options import Arguments, Commands, values_of
from rankview.serving import ServiceSettings


def add_serve(commands: Commands) -> None:
    parser = _options.add_command(commands, _serve)
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a run's folder or a serving folder, whose newest version is followed, or one version",
    )
    parser.add_argument("--name", help="the model's name in URLs (default: %(default)s)")
    parser.add_argument(
        "--host", help="the address to listen on; there is no authentication (default: %(default)s)"
    )
    for flag, meaning in (
        ("--port", "the port to listen on, or 0 for any free one"),
        ("--workers", "processes that answer requests"),
        ("--max-bytes", "the largest body of a request"),
        ("--max-documents", "the most documents in a request"),
    ):
        parser.add_argument(
            flag, type=_parsing.count, metavar="N", help=f"{meaning} (default: %(default)s)"
        )
    parser.set_defaults(**dataclasses.asdict(ServiceSettings()))


def _serve(arguments: Arguments) -> None:
    """Answer ranking requests over HTTP, in KServe's V1 protocol."""
    from rankview.serving import serve

    names = [field.name for field in dataclasses.fields(ServiceSettings)]
    serve(arguments.model, ServiceSettings(**values_of(arguments, *names)))
