"""Boards in the states that the pages must draw."""

from arena.challenges import entries
from arena.models import TaskList
from catalogue.models import Model
from receipts.formats import Payer
from tests.engine import Raw, add_up
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums

REFUSAL = Raw({"error": {"message": "no"}}, status=400)


def wrong_on(*prompts):
    return lambda seen: "wrong" if seen.prompt in prompts else add_up(seen)


def scored_run(engine, **suite):
    """`adder` passes two of three sums, failing the second."""
    engine.reply = wrong_on("What is 1 + 1?")
    publish_suite(roster=["adder"], **suite)
    return run_pass()[0]


def failed_run(engine, **suite):
    """The engine answers every sum but the third, which it refuses."""
    engine.reply = lambda seen: REFUSAL if seen.prompt == "What is 2 + 1?" else add_up(seen)
    publish_suite(roster=["adder"], **suite)
    return run_pass()[0]


def judged_run():
    ModelFactory(id="referee", prompt_price=3_000_000)
    Model.objects.filter(pk="referee").update(is_judge=True)
    judged = {"prompt": "What is 2 + 2, señor?", "assertions": [{"type": "rubric", "value": "It’s four."}]}
    publish_suite(roster=["adder"], tasks=[*sums(2), judged], system="Be brief.")
    return run_pass()[0]


def challenge_run(runner, skill):
    suite = publish_suite(challenge={"mode": "pinned", "models": ["adder"], "payer": "either"})
    choice = entries.Choice("adder", Payer.CREDITS, skill)
    return finish(entries.start("sums", runner, choice, entries.quote(suite, runner, choice).sha256))


def change_stored_tasks(text=None):
    stored = TaskList.objects.get()
    stored.canonical_tasks = text or stored.canonical_tasks.replace("What is 0", "What was 0")
    stored.save()
