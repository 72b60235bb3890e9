"""Uploads of data with a recipe, and what a preview carries to the save."""

import base64
import json
import zlib
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evals.models import Suite
from evals.pages.sent_files import SentFiles
from evals.suites.quotes import quote
from sable.money import format_usd
from tests.evals.html_forms import Form
from tests.evals.runs import create, portal_path
from tests.evals.support_bot import REFUND, REFUND_CASE
from tests.evals.test_portal_editor import SETTINGS

pytestmark = [pytest.mark.usefixtures("unconfined"), pytest.mark.usefixtures("model")]

UPLOAD = "/portal/evals/upload"
RECIPE = "template: {input: '{{ q }}', assertions: [{type: number, value: '{{ a }}'}]}"
GSM8K = '{"question": "What is 2 + 2?", "answer": "Add them.\\n#### 4"}\n'


def upload(portal, files, recipe_file=None, path=UPLOAD, **fields):
    fields["file"] = [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]
    if recipe_file:
        fields["recipe_file"] = SimpleUploadedFile("mine.yaml", recipe_file.encode())
    return portal.post(path, fields)


def test_data_is_read_with_a_built_in_recipe_and_previewed_with_its_ceiling(portal):
    assert '<option value="gsm8k">' in portal.get(UPLOAD).text
    shown = upload(portal, {"test.jsonl": GSM8K}, recipe="gsm8k")
    assert "1 case read with the recipe gsm8k.yaml" in shown.text
    assert "notice warning" not in shown.text
    assert not Suite.objects.exists()
    assert Form(portal, shown).post().status_code == 302
    draft = Suite.objects.get().draft
    assert "What is 2 + 2?" in draft.tasks[0].prompt
    assert f"<dd>{format_usd(quote(draft).ceiling_micro_usd)}</dd>" in shown.text


def test_several_files_are_read_with_an_uploaded_recipe_in_order_of_name(portal):
    shown = upload(portal, {"b.csv": "q,a\nTwo?,2\n", "a.jsonl": '{"q": "Één?", "a": 1}'}, RECIPE)
    assert "Preview of 2 files" in shown.text
    Form(portal, shown).press("add tool").post()
    suite = Suite.objects.get()
    assert (suite.name, [task.prompt for task in suite.current.tasks]) == ("mine", ["Één?", "Two?"])


def test_the_ceiling_follows_the_settings_without_saving(portal):
    form = Form(portal, upload(portal, {"a.csv": "input,equals\nHi,Hello\n"})).fill({"samples": "3"})
    requoted = form.post(requote="")
    assert (requoted.status_code, Suite.objects.count()) == (200, 0)
    Form(portal, requoted).post()
    ceiling = f"<dd>{format_usd(quote(Suite.objects.get().draft).ceiling_micro_usd)}</dd>"
    assert ceiling in requoted.text
    assert ceiling not in form.response.text


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({"a.csv": "q,a\nA,1", "b.csv": "q,a\nB,2"}, {}, "Choose a recipe"),
        ({"a.parquet": "PAR1"}, {}, "not a readable Parquet file"),
        ({"a.csv": "q,a\nA,1"}, {"recipe": "gsm8k", "recipe_file": RECIPE}, "not both"),
        ({"a.csv": "question,a\nA,1"}, {"recipe_file": RECIPE}, "question, a"),
        ({}, {"recipe": "gsm8k"}, "Choose a file"),
    ],
)
def test_an_upload_that_cannot_be_read_says_why(portal, files, fields, message):
    response = upload(portal, files, **fields)
    assert response.status_code == 400
    assert message in response.text


def test_an_upload_cannot_name_a_file_on_the_server(portal, tmp_path):
    (data := tmp_path / "rows.csv").write_text("q,a\nOn the server,1\n")
    (recipe := tmp_path / "recipe.yaml").write_text(RECIPE)
    naming = f"data: {data}\n{RECIPE}"
    assert upload(portal, {"a.csv": "q,a\nA,1"}, recipe=str(recipe)).status_code == 400
    for response in (upload(portal, {"suite.yaml": naming}), upload(portal, {"a.csv": "q,a\nA,1"}, naming)):
        assert "On the server" not in response.text


@pytest.mark.parametrize(
    "parts", [[], 7, [["a.csv", 1]], [["a.csv", "1"], ["r.yaml", 1]], [[1, 1], [2, 1]], [["a", 9], ["b", -9]]]
)
def test_a_damaged_preview_asks_for_the_file_again(portal, parts):
    fields = {"packed": zlib.compress(b"q,a"), "parts": json.dumps(parts).encode()}
    response = portal.post(UPLOAD, {name: base64.b64encode(value).decode() for name, value in fields.items()})
    assert "Choose a file" in response.text


def test_a_suite_replaced_by_its_own_export_is_unchanged(api, portal):
    suite = portal_path(create(api, [REFUND_CASE], **SETTINGS))
    shown = upload(portal, {"suite.json": portal.get(f"{suite}/suite.json").text}, path=f"{suite}/upload")
    assert Form(portal, shown).post().status_code == 302
    assert Suite.objects.get().current.number == 1


def test_a_file_keeps_the_settings_that_it_does_not_state_and_warns_of_those_that_it_drops(api, portal):
    path = f"{portal_path(create(api, tools=[REFUND], samples=2))}/upload"
    before = Suite.objects.get().current.settings
    Form(portal, upload(portal, {"a.csv": "input,equals\nHi,Hello\n"}, path=path)).post()
    assert (Suite.objects.get().current.total, Suite.objects.get().current.settings) == (1, before)
    Form(
        portal, upload(portal, {"a.json": json.dumps({"samples": 3, "cases": [REFUND_CASE]})}, path=path)
    ).post()
    assert Suite.objects.get().current.settings == replace(before, samples=3)
    own = json.dumps({"tools": None, "cases": [{"input": "Hi", "assertions": [{"type": "is_json"}]}]})
    assert "<b>tools:</b> the suite has this" in upload(portal, {"a.json": own}, path=path).text


@pytest.mark.parametrize("names", [["quiz.csv"], ["quiz.csv", "z.csv"]])
def test_data_with_a_file_called_recipe_is_named_after_the_data(names):
    assert SentFiles(tuple((name, b"") for name in names), ("recipe.yaml", b"")).stem == "quiz"


def test_data_that_is_named_only_as_a_split_takes_its_recipes_name():
    assert SentFiles((("test.csv", b""),), ("maths.yaml", b"")).stem == "maths"
    assert SentFiles((("maths.csv", b""),), ("questions.yaml", b"")).stem == "maths"
