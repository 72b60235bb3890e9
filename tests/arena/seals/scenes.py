"""A sealed challenge with a marker in all that is secret."""

from datetime import timedelta

from django.utils import timezone

from arena.models import Suite
from receipts.formats import Payer
from sable.canonical import timestamp
from tests.arena.audit.staging import enter
from tests.factories import finish, publish_suite

MARKER = "zq7marker"
SPONSORED = {"mode": "open", "payer": "sponsored", "sponsor_budget_usd": "1"}
TOOL = {"type": "function", "function": {"name": f"{MARKER}_tool", "parameters": {"type": "object"}}}


def _task(name, assertion, **asked):
    labels = {"id": f"{MARKER}-{name}", "tags": [f"{MARKER}-tag-{name}"]}
    return asked | labels | {"assertions": [{"type": "not_contains", "value": MARKER}, assertion]}


# The fake engine adds up a prompt's numbers, the marker's 7 among them. It fails only the second.
TASKS = [
    _task("a", {"type": "equals", "value": "9"}, prompt=f"{MARKER} 1 + 1?"),
    _task("b", {"type": "equals", "value": f"{MARKER} six"}, prompt=f"{MARKER} 2 * 3? " + "Think. " * 50),
    _task("c", {"type": "rubric", "value": f"{MARKER} is polite"}, prompt=f"{MARKER} Greet me."),
    _task("d", {"type": "no_tool_call"}, messages=[{"role": "user", "content": MARKER}], tools=[TOOL]),
]


def in_days(days):
    return timestamp(timezone.now() + timedelta(days=days))


def sealed_document(**changes):
    document = {"slug": "secret", "name": "Secret", "tasks": TASKS, "challenge": SPONSORED}
    return document | {"sealed_until": in_days(10)} | changes


def publish_sealed(**changes):
    return publish_suite(**sealed_document(**changes))


def entered(runner, skill="", model="adder"):
    return enter(Suite.objects.get(slug="secret"), runner, model, Payer.SPONSOR, skill)


def ran(runner, skill="", model="adder"):
    return finish(entered(runner, skill, model))
