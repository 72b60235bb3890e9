"""What a repeated flag means, for commands with and without Django. Left alone, argparse keeps the last."""

import sys
from argparse import ArgumentError, ArgumentParser, Namespace, _StoreAction
from typing import Any

from sable.management.terminal import printable

_NUMBERS = ("N", "R", "POINTS")  # the metavars of limits and thresholds


def mind_repeats(parser: ArgumentParser) -> None:
    """Call it once the flags are declared. One that takes a list should have an action that adds up."""
    for action in parser._actions:
        if type(action) is _StoreAction and action.option_strings:
            action.__class__ = _OneValue


class _OneValue(_StoreAction):
    """A script may override a number that it keeps in a variable. Of two names, each was probably meant."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(options, self.dest)
        if earlier is not self.default and earlier != value:
            if self.metavar not in _NUMBERS:
                raise ArgumentError(self, "takes one value, and was given two that differ")
            sys.stderr.write(printable(f"{flag} {value} overrides {flag} {earlier}.\n"))
        setattr(options, self.dest, value)
