"""The entry point, and the only module that converts exceptions into messages and exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

import click

from rvsel.cli.commands import cli
from rvsel.cli.console import console, redirect_to_devnull
from rvsel.cli.signals import EXIT_SIGNAL_BASE, install_signal_handlers
from rvsel.errors import RvselError, UsageError

_EXIT_SUCCESS = 0
_EXIT_FAILURE = 1
_EXIT_USAGE_ERROR = 2


def run_cli(arguments: Sequence[str] | None = None) -> int:
    """Run one command in this process.

    Parameters
    ----------
    arguments
        The command line, without the program's name. The default is `sys.argv[1:]`.

    Returns
    -------
    int
        The exit status: 0 for success, 1 for an error in the data or the system, 2 for invalid options, and 130 for an
        interrupt. An exception that indicates a bug in rvsel propagates.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        with cli.make_context("rvsel", list(arguments)) as context:
            cli.invoke(context)
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:  # not an error: a consumer such as `head` has closed the pipe
        redirect_to_devnull(sys.stdout)
    except RvselError as error:
        console.print_line(f"Error: {error}")
        return _EXIT_USAGE_ERROR if isinstance(error, UsageError) else _EXIT_FAILURE
    except OSError as error:
        if error.filename is None:
            redirect_to_devnull(sys.stdout)
        file_name = error.filename or "standard output"
        console.print_line(f"Error: {file_name}: {error.strerror}. Check the path and the free disk space.")
        return _EXIT_FAILURE
    except MemoryError:
        console.print_line("Error: out of memory. Allocate more memory, or use fewer traits or --threads in one run.")
        return _EXIT_FAILURE
    except KeyboardInterrupt:
        console.print_line("Interrupted.")
        return EXIT_SIGNAL_BASE + signal.SIGINT
    return _EXIT_SUCCESS


def main() -> None:
    """Configure the process, run the command in `sys.argv`, and exit with its status."""
    if "_RVSEL_COMPLETE" in os.environ:  # a shell requests completions; click prints them and exits
        cli.main(prog_name="rvsel")
    # These must be set before numpy is imported, or BLAS starts a thread for each core of the node.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.environ["NUMBA_DISABLE_JIT"] = "0"  # the kernels use intrinsics, which only compiled code can call
    install_signal_handlers()
    # Collecting reference cycles among the libraries' many objects would take a tenth of a short run.
    gc.set_threshold(1_000_000)
    exit_status = run_cli()
    gc.freeze()
    sys.exit(exit_status)
