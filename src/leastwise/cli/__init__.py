"""The `leastwise` command.

Each subcommand is a module. Its docstring is its line in `--help`, `add_arguments` declares what it
takes, and `run` calls `api`, prints, and returns the exit status. `run` imports what it needs, so
that no command pays for another's start-up.
"""

import os
import sys
from collections.abc import Sequence

from leastwise import __version__
from leastwise.cli import compare, explore, export, fit, groups, predict, rolling, sweep
from leastwise.cli.parser import Parser
from leastwise.errors import FileError, LeastwiseError
from leastwise.report.document import printable
from leastwise.support.addresses import hide_secrets

COMMANDS = {
    "fit": fit,
    "compare": compare,
    "groups": groups,
    "rolling": rolling,
    "predict": predict,
    "explore": explore,
    "sweep": sweep,
    "export": export,
}

# Shells report a process that a signal ended as 128 plus the signal's number.
INTERRUPTED_STATUS = 130  # SIGINT
BROKEN_PIPE_STATUS = 141  # SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
    _stand_in_for_closed_output()
    _replace_unencodable_output()
    try:
        return _run(arguments or ["--help"])
    except LeastwiseError as error:
        print(f"Error: {printable(hide_secrets(str(error)))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED_STATUS
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE_STATUS
    except OSError as error:  # in writing to standard output; files have their own errors
        _discard_output()
        print(f"Error: {error.strerror or error}.", file=sys.stderr)
        return FileError.exit_status


def _run(arguments: Sequence[str]) -> int:
    name, *rest = arguments
    if name not in COMMANDS:
        _overview().parse_args([name])  # exits with the help or the version, or else raises
    command = COMMANDS[name]
    parser = Parser(f"leastwise {name}", description=command.__doc__)
    command.add_arguments(parser)
    given = parser.parse_intermixed_args(rest)
    status = command.run(**vars(given))
    sys.stdout.flush()
    return status


def _overview() -> Parser:
    parser = Parser("leastwise", description="Linear regression from the table you really have.")
    parser.add_argument("--version", action="version", version=f"leastwise {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        commands.add_parser(name, help=module.__doc__)
    return parser


def _stand_in_for_closed_output() -> None:
    """Python has None for a closed standard output. Writing to this one fails as it should."""
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")


def _replace_unencodable_output() -> None:
    """Print "?" for a character that the terminal's encoding lacks, instead of failing."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def _discard_output() -> None:
    """Point standard output at nothing, so that Python's flush at exit does not fail again."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
