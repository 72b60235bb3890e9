import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.admin.task_text import tasks_as_yaml
from arena.models import Policy, Suite, TaskList
from arena.policies import draft_of
from evals.content import RunSettings, Settings, Task
from evals.scoring.assertions import Assertion
from evals.suitefiles import Kind, suite_from_document
from sable.reading.documents import parse_yaml
from tests.admin.browsing import errors, upload
from tests.factories import ModelFactory, publish_suite, sums

ADD = "/admin/arena/suite/add/"
TASKS = "- prompt: |-\r\n    One\r\n    two\r\n  assertions: [{type: equals, value: 010}]\r\n"
CSV = "prompt,__expected\nWhat is 1 + 1?,2\n"
AWKWARD = [
    {"prompt": prompt, "assertions": [{"type": "equals", "value": prompt}]}
    for prompt in (
        "no",
        "010",
        "null",
        "1.10",
        "<<",
        " a\n\n b \n\n",
        "a\r\nb\rc",
        "é\x85\u2028\t</textarea>",
    )
] + [
    {"prompt": "Other types", "assertions": [{"type": kind, "value": value}]}
    for kind, value in (
        ("min_length", 3),
        ("contains_any", ["no", "1"]),
        ("is_json", ""),
        ("number", "1,000"),
    )
]


def page_of(suite):
    return f"/admin/arena/suite/{suite.pk}/change/"


def stored(slug="sums"):
    return draft_of(Suite.objects.get(slug=slug))


def suite_file(**document):
    return upload("suite.json", json.dumps({"slug": "sums", "tasks": sums(2)} | document))


def test_a_challenge_is_published_from_the_form(operator, model):
    rules = {"mode": "pinned", "models": "adder", "payer": "sponsored", "sponsor_budget_usd": "$2.5"}
    page = operator.submit(ADD, rules, slug="sums", tasks=TASKS, roster="adder", system=" Be\r\nbrief. ")
    assert "Published policy version 1" in page.text
    draft = stored()
    assert draft.tasks == (Task("One\ntwo", (Assertion("equals", "010"),)),)
    assert (draft.settings, draft.roster) == (Settings(system=" Be\nbrief. "), ("adder",))
    assert draft.challenge == RunSettings("pinned", ("adder",), "sponsored", 2048, 2_500_000, 10)


def test_an_untouched_save_makes_no_policy(operator, model):
    ModelFactory(id="zebra")
    rules = {"mode": "allowlist", "models": ["zebra", "adder"], "sponsor_budget_usd": "0", "runs_per_day": 0}
    suite = publish_suite(
        tasks=AWKWARD, system="\n a\r\nb\r ", temperature="0.70", trim=True, roster=["adder"], challenge=rules
    )
    before = stored()
    assert "stays at version 1" in operator.submit(page_of(suite), models=["adder", "zebra"]).text
    edited = operator.form(page_of(suite))["tasks"][0] + "# only a comment"
    assert "stays at version 1" in operator.submit(page_of(suite), tasks=edited).text
    assert stored() == before


@settings(max_examples=150)
@given(
    st.text(st.sampled_from("a0 \n\r\t#:-'\"\\|é\x85\xa0\u2028\ufeff\x1b😀"), min_size=1).filter(str.strip)
)
def test_tasks_survive_being_shown_as_yaml(text):
    tasks = (Task(text, (Assertion("equals", text), Assertion("not_contains", f"b{text}b"))),)
    shown = tasks_as_yaml(tasks)
    assert "\r" not in shown
    assert suite_from_document({"tasks": parse_yaml(shown)}, Kind.ARENA).tasks == tasks


@pytest.mark.parametrize(
    ("change", "versions"),
    [
        ({"tasks": TASKS}, 2),
        ({"max_tokens": "9"}, 2),
        ({"payer": "runner_key"}, 2),
        ({"mode": "pinned", "models": "adder"}, 2),
        ({"mode": ""}, 2),
        ({"name": "New", "roster": "adder", "sponsor_budget_usd": "9", "runs_per_day": "1", "slug": "x"}, 1),
    ],
)
def test_only_a_change_of_rules_makes_a_policy(operator, model, change, versions):
    suite = publish_suite(challenge={"mode": "open"})
    assert errors(operator.submit(page_of(suite), change)) == {}
    assert Suite.objects.get(slug="sums").current.version == versions
    assert f"Version {versions}" in operator.get(page_of(suite)).text


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"slug": "No Good"}, "slug", "lower-case"),
        ({"slug": ""}, "slug", "needs a slug"),
        ({"tasks": ""}, "tasks", "has none"),
        ({"tasks": "- ["}, "tasks", "line 2"),
        ({"tasks": TASKS.replace("equals", "equal")}, "tasks", "tasks[0].assertions[0].type"),
        ({"tasks": TASKS.replace("equals", "rubric")}, "tasks", "needs a judge"),
        ({"temperature": "3"}, "temperature", "0 to 2"),
        ({"system": "\0"}, "system", "Null"),
        ({"mode": "pinned"}, "models", "exactly one"),
        ({"mode": "open", "payer": "sponsored"}, "sponsor_budget_usd", "required"),
        ({"mode": "open", "max_skill_bytes": "9000"}, "max_skill_bytes", "8192"),
    ],
)
def test_a_fault_stands_beside_its_field(operator, change, field, cause):
    found = errors(operator.submit(ADD, {"slug": "sums", "tasks": TASKS} | change))
    assert list(found) == [field]
    assert cause in found[field]
    assert not Suite.objects.exists()


def test_warnings_are_shown(operator):
    page = operator.submit(
        ADD, slug="sums", tasks="- {prompt: Hi, assertions: [{type: equals, value: ' a'}]}"
    )
    assert "has space or a newline at an end" in page.text


def test_a_whole_file_fills_in_what_was_not_typed(operator, model):
    file = suite_file(name="Filed", max_tokens=7, roster=["adder"], challenge={"mode": "open"})
    assert errors(operator.submit(ADD, file=file, name="Typed")) == {}
    draft = stored()
    assert (draft.name, draft.settings.max_tokens, draft.roster) == ("Typed", 7, ("adder",))
    assert draft.challenge.mode == "open"


def test_a_table_replaces_the_tasks_and_nothing_else(operator):
    suite = publish_suite(max_tokens=7, challenge={"mode": "open"})
    assert errors(operator.submit(page_of(suite), file=upload("t.csv", CSV))) == {}
    draft = stored()
    assert (len(draft.tasks), draft.settings.max_tokens, draft.challenge.mode) == (1, 7, "open")


def test_a_wrong_file_is_refused_with_its_place(operator):
    assert "row 3" in errors(operator.submit(ADD, slug="s", file=upload("t.csv", CSV + ",3\n")))["file"]


def test_no_form_publishes_over_another_suite(operator):
    publish_suite()
    other = publish_suite(slug="other")
    assert list(errors(operator.submit(ADD, slug="sums", tasks=TASKS))) == ["slug"]
    assert list(errors(operator.submit(ADD, file=suite_file()))) == ["slug"]
    assert list(errors(operator.submit(page_of(other), file=suite_file()))) == ["file"]
    assert Policy.objects.count() == 2


def test_a_stale_form_does_not_undo_a_newer_policy(operator):
    path = page_of(publish_suite())
    form = operator.form(path)
    publish_suite(max_tokens=7)
    assert "The policy</strong>: version 2" in operator.post(path, form).text
    assert stored().settings.max_tokens == 7


def test_a_large_suite_is_uploaded_and_its_form_stays_small(operator):
    tasks = [task | {"prompt": task["prompt"] + " padding" * 1000} for task in sums(600)]
    assert errors(operator.submit(ADD, file=suite_file(tasks=tasks))) == {}
    path = page_of(Suite.objects.get())
    assert len(operator.get(path).content) < 50_000
    assert "stays at version 1" in operator.submit(path, name="Renamed").text


def test_damaged_tasks_are_mended_by_an_upload(operator):
    suite = publish_suite(tasks=sums(2))
    TaskList.objects.update(canonical_tasks="[]")
    assert "no longer matches its hash" in operator.get(page_of(suite)).text
    assert list(errors(operator.submit(page_of(suite)))) == ["tasks"]
    operator.submit(page_of(suite), file=suite_file())
    assert len(stored().tasks) == 2


def test_an_author_adds_and_edits_their_own_challenge(author, model):
    assert errors(author.submit(ADD, slug="sums", tasks=TASKS, mode="open", roster="adder")) == {}
    suite = Suite.objects.get()
    assert (suite.author, stored().roster) == (author.account, ())
    suite.roster.add(model)
    assert errors(author.submit(page_of(suite), mode="pinned", models="adder", author="")) == {}
    suite.refresh_from_db()
    assert (suite.current.version, suite.author, stored().roster) == (2, author.account, ("adder",))


def test_an_author_can_make_no_plain_suite_and_set_no_roster(author, model):
    assert list(errors(author.submit(ADD, slug="sums", tasks=TASKS))) == ["mode"]
    file = suite_file(roster=["adder"], challenge={"mode": "open"})
    assert "Only an operator" in errors(author.submit(ADD, file=file))["file"]
    assert not Suite.objects.exists()


def test_an_author_cannot_reach_a_suite_of_another(author):
    theirs = publish_suite(name="Not yours", challenge={"mode": "open"})
    for page in ("change", "history", "delete"):
        path = f"/admin/arena/suite/{theirs.pk}/{page}/"
        assert (author.get(path).status_code, author.post(path).status_code) == (404, 404)
    assert list(errors(author.submit(ADD, file=suite_file(challenge={"mode": "open"})))) == ["slug"]
    assert "Not yours" not in author.get("/admin/arena/suite/").text
    suggested = author.get("/admin/autocomplete/?app_label=arena&model_name=run&field_name=suite")
    assert suggested.json()["results"] == []
    assert Policy.objects.count() == 1


def test_the_operator_hands_a_challenge_to_an_author_and_can_close_it(operator, author):
    path = page_of(publish_suite(challenge={"mode": "open"}))
    operator.submit(path, author=author.account.pk)
    assert author.get(path).status_code == 200
    operator.submit(path, mode="")
    assert (author.get(path).status_code, author.post(path).status_code) == (403, 403)
    assert "The operator has closed" in author.get(path).text
    listed = author.get("/admin/arena/suite/").text
    assert ("closed by the operator" in listed, path in listed) == (True, False)
