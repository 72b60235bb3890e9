"""What a repeated flag means, for commands with and without Django. Left alone, argparse keeps the last."""

import sys
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any

from sable.management.terminal import printable


def mind_repeats(parser: ArgumentParser) -> None:
    """Call it before the flags are declared. It applies to each that names no action."""
    parser.register("action", None, OneValue)


class OneValue(Action):
    """Refuses two values that differ, since each was probably meant."""

    _given_in: Namespace | None = None

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: Any, flag: str | None = None
    ) -> None:
        if self._given_in is options:
            self.repeat(getattr(options, self.dest), value, flag)
        self._given_in = options
        setattr(options, self.dest, value)

    def repeat(self, earlier: Any, value: Any, flag: str | None) -> None:
        if earlier != value:
            raise ArgumentError(self, "takes one value, and was given two that differ")


class Amount(OneValue):
    """Refuses even two equal values, which may have been meant to add up."""

    def repeat(self, earlier: Any, value: Any, flag: str | None) -> None:
        raise ArgumentError(self, "takes one value; give the total")


class Overridable(OneValue):
    """A limit or threshold. A script may keep one in a variable, and override it for one command."""

    def repeat(self, earlier: Any, value: Any, flag: str | None) -> None:
        if earlier != value:
            sys.stderr.write(printable(f"{flag} {value} overrides {flag} {earlier}.\n"))
