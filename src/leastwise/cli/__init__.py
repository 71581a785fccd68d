"""The `leastwise` command. Each command's module parses its arguments, makes one library call, and prints."""

import os
import sys
from collections.abc import Sequence

from leastwise import __version__
from leastwise.cli import explore, export, fit, predict, sweep
from leastwise.cli.parser import Parser
from leastwise.errors import LeastwiseError
from leastwise.report.document import printable

COMMANDS = {"fit": fit, "predict": predict, "explore": explore, "sweep": sweep, "export": export}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        if name not in COMMANDS:
            _overview().parse_args([name])
        parser = Parser(f"leastwise {name}", description=COMMANDS[name].__doc__)
        COMMANDS[name].add_arguments(parser)
        status = COMMANDS[name].run(**vars(parser.parse_intermixed_args(rest))) or 0
        sys.stdout.flush()
    except LeastwiseError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except OSError as error:  # in writing to standard output; files have their own errors
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        print(f"Error: {error.strerror or error}.", file=sys.stderr)
        return 2
    return status


def _overview() -> Parser:
    parser = Parser("leastwise", description="Linear regression from the table you really have.")
    parser.add_argument("--version", action="version", version=f"leastwise {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        commands.add_parser(name, help=module.__doc__)
    return parser
