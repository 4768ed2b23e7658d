"""The table of commands, and the exit status: 0 success, 1 failed work, 2 a wrong call or a refused input."""

import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Parameter

# Each is the function of that name in the module of that name. It returns its exit status, or None for 0.
COMMANDS = (
    "demo",
    "generate",
    "config",
    "validate",
    "stats",
    "train",
    "benchmark",
    "visualize",
    "inputs",
    "solve",
    "filter",
    "convert",
    "pairs",
    "card",
    "export",
    "push",
    "pull",
    "calibrate",
    "clean",
)

app = App(
    name="vgb",
    help="View graphs with exact truth, for global Structure-from-Motion.",
    version=lambda: import_module("importlib.metadata").version("viewgraphbench"),
    default_parameter=Parameter(negative=(), consume_multiple=1),
    result_action="return_value",
)
for position, command in enumerate(COMMANDS):
    app.command(resolve_name(f"vgb_cli.{command}:{command}"), sort_key=position)
app.command(resolve_name("vgb_cli.pnp:pnp"))  # a group of commands


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):  # on Windows a pipe has a code page, which lacks most letters of names
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return app(argv, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        return _fail(error, 2)
    except BrokenPipeError:  # the reader, `head` for one, has seen enough
        return 1
    except OSError as error:
        return _fail(error, 1)
    except ValueError as error:
        from vgb_core.errors import InputError  # not above: `vgb --help` loads nothing heavy

        if not isinstance(error, InputError):
            raise
        return _fail(error, 2)


def _fail(error: Exception, status: int) -> int:
    print("vgb: error:", *str(error).split(), file=sys.stderr)
    return status
