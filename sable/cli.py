import atexit
import gc
import io
import logging
import os
import sys
from importlib import import_module

from sable.guest import FOR_PYTHON, callers_environment
from sable.layout import load_apps

HELP = """\
usage: sable COMMAND [options]

  eval             Score your own cases on any model or application; compare, report and gate
  demo             Set everything up and put two real models on a checked leaderboard
  init             Migrate the database and make any missing secrets
  serve            Serve the site, with a worker and a scheduler
  account          Create an account, add credit, issue tokens
  load_catalogue   Create or update engines, models, the judge and guardrails
  load_suite       Publish a suite, or its next policy
  reveal           End a suite's seal, and publish its tasks
  recipe           List or print the recipes that load benchmarks from their own files
  arena_pass       Run the roster of each suite now
  audit            Check a deployment's boards, or an evidence bundle
  rerun            Repeat a public run on your own key, and see whether its score is reproduced
  check_books      Reconcile balances, holds, the ledger and receipts
  rotate_key       Start a new receipt key

`sable COMMAND --help` shows a command's options; `sable help --commands` adds Django's own.
"""


def main() -> None:
    is_client = sys.argv[1:2] in (["eval"], ["rerun"], [FOR_PYTHON])
    callers_environment.update(os.environ)
    # Imports make many objects and little garbage. Collecting as usual, and at exit, is a third of a start.
    # A client then keeps most of what it makes, and ends too soon for its garbage to add up.
    gc.set_threshold(500_000 if is_client else 50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII terminal must not lose a paid-for report
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        sys.stdout.write(HELP)
        return
    if sys.argv[1] in ("version", "--version"):  # Django would give its own
        from importlib.metadata import version

        sys.stdout.write(f"sable {version('sable-arena')}\n")
        return
    if sys.argv[1] == "audit" or sys.argv[1:] == ["help", "audit"]:
        # Anyone can audit, so it starts without Django, settings or a home folder.
        load_apps()
        arguments = sys.argv[2:] if sys.argv[1] == "audit" else ["--help"]
        sys.exit(int(import_module("arena.audit.command").main(arguments)))
    if is_client:
        # These clients run in other projects' CI, where the same names point at those projects' services.
        os.environ.update(DATABASE_URL="", REDIS_URL="", EMAIL_URL="")
    # Always ours: a variable left over from another Django project must not redirect this one.
    os.environ["DJANGO_SETTINGS_MODULE"] = "sable.settings"
    from django.core.management import execute_from_command_line, get_commands

    from sable.errors import SableError
    from sable.management.terminal import forgive_standard_error

    if sys.stderr is sys.__stderr__:
        forgive_standard_error()
    try:
        if is_client:
            import_module("sable.environment").enter_eval_home()
        import sable.settings  # noqa: F401  # before Django, which would bury a bad setting in a traceback

        if sys.argv[1] != "help":
            import django

            django.setup()
            if sys.argv[1] == FOR_PYTHON:
                import_module("evals.client.for_python").serve()
                return
            if sys.argv[1] not in get_commands():
                raise SableError("unknown_command", f"There is no command {sys.argv[1]!r}.\n\n{HELP}")
        execute_from_command_line(["sable", *sys.argv[1:]])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(3)
    except KeyboardInterrupt:  # before a command could take it
        sys.exit(3)
    except SableError as error:
        sys.stderr.write(f"{error.message}\n")
        sys.exit(2)
    except Exception:
        # The interpreter would print the exception's text, which can hold model output.
        logging.getLogger("sable").exception("The command stopped on an unexpected error")
        sys.exit(3)
