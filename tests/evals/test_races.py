"""Reads and saves that overlap."""

import re
import threading
from collections import Counter
from functools import partial

import pytest

from evals import models
from evals.models import Run, Suite
from evals.pages import conflicts
from evals.runs import lifecycle
from evals.suitefiles import Kind, suite_from_document
from evals.suites import saving
from sable.errors import SableError
from tests.evals.html_forms import Form
from tests.evals.races import interrupted_everywhere, meet_after, together
from tests.evals.runs import ASYNC, create, portal_path, run, suite_body, wrong_on
from tests.factories import ApiClient, portal_for

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

PAGES = ("", "/cases", "/cases/1", "/settings", "/variants", "/variants/1", "/monitor", "/suite.json")


def marked(mark, size):
    """A suite with `mark` in every part that is stored apart."""
    cases = [
        {"input": f"{mark} {n}", "assertions": [{"type": "contains", "value": mark}]} for n in range(size)
    ]
    variants = [{"name": f"{mark} one"}, {"name": f"{mark} two", "system": f"{mark} terse"}]
    return suite_body(cases, name=mark, system=mark, variants=variants)


OLD, NEW = marked("OLD~", 2), marked("NEW~", 3)


def marks_in(response):
    return response.status_code, Counter(re.findall("OLD~|NEW~", response.text))


@pytest.mark.parametrize("page", [None, *PAGES])
def test_a_reader_sees_a_suite_wholly_before_or_wholly_after_a_put(api, portal, page):
    suite, writer = create(api, **OLD), ApiClient(api.account)
    read = partial(api.get, suite) if page is None else partial(portal.get, portal_path(suite) + page)
    save_new, save_old = partial(writer.put, suite, NEW), partial(writer.put, suite, OLD)
    after, before = (save() and marks_in(read()) for save in (save_new, save_old))

    seen = [marks_in(response) for response in interrupted_everywhere(read, save_new, save_old)]

    assert before[0] == after[0] == 200
    assert (seen[0], seen[-1] in (before, after)) == (after, True)
    assert [marks for marks in seen if marks not in (before, after)] == []


@pytest.mark.parametrize("sent", [OLD, marked("OLD~", 4)], ids=["unchanged", "changed"])
def test_a_put_answers_with_what_it_saved_whatever_is_saved_next(api, sent):
    suite, writer = create(api, **OLD), ApiClient(api.account)
    save = partial(api.put, suite, sent)
    expected = marks_in(save())
    writer.put(suite, OLD)
    answers = interrupted_everywhere(save, partial(writer.put, suite, NEW), partial(writer.put, suite, OLD))
    assert [marks_in(answer) == expected for answer in answers].count(False) == 0


def test_a_run_asks_the_revision_that_it_was_quoted_for(api):
    suite, writer = create(api, **OLD), ApiClient(api.account)
    save_new, save_old = partial(writer.put, suite, NEW), partial(writer.put, suite, OLD)
    whole = {(saved["total"], saved["ceiling_micro_usd"]) for saved in (save_new().json(), save_old().json())}
    start = partial(api.post, f"{suite}/run", headers=ASYNC)
    started = [answer.json() for answer in interrupted_everywhere(start, save_new, save_old)]
    assert {(each["total"], each["ceiling_micro_usd"]) for each in started} == whole


def test_a_start_that_saves_keep_overtaking_is_refused(api, monkeypatch):
    suite, quote, sizes = create(api), lifecycle.quote_revision, iter(range(4, 100))

    def overtaken(*args):
        together(partial(ApiClient(api.account).put, suite, suite_body(next(sizes))))
        return quote(*args)

    monkeypatch.setattr(lifecycle, "quote_revision", overtaken)
    refused = api.post(f"{suite}/run")
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "suite_changed")
    assert not Run.objects.exists()


@pytest.mark.parametrize("client", ["api", "portal"])
def test_a_run_whose_suite_is_deleted_while_it_is_read_is_shown_or_not_found(api, portal, engine, client):
    engine.reply, path = wrong_on(1), {}

    def make():
        path["suite"] = create(api, variants=[{"name": "plain"}])
        path["run"] = f"{path['suite']}/runs/{run(api, path['suite'])['run_id']}"

    def read():
        return api.get(path["run"]) if client == "api" else portal.get(portal_path(path["run"]))

    make()
    answers = interrupted_everywhere(read, lambda: api.delete(path["suite"]), make)
    assert {answer.status_code for answer in answers} | {200} == {200, 404}


def test_an_edit_of_a_case_does_not_undo_a_rename(api, account):
    path = create(api)
    shown = saving.read_suite(account.pk, Suite.objects.get().pk, with_cases=True)
    api.put(path, suite_body(name="Renamed"))
    with pytest.raises(SableError, match="changed elsewhere"):
        saving.change_case(shown, 0, None)
    assert Suite.objects.get().name == "Renamed"


@pytest.mark.parametrize("second", ["new", "rename"])
def test_of_two_pages_that_take_one_name_at_once_one_is_refused(api, account, monkeypatch, second):
    other = portal_path(create(api, name="Other"))
    new = {"name": "Sums", "input": "Hi", "value": "x"}
    path, fields = ("/portal/evals/new", new) if second == "new" else (f"{other}/settings", {"name": "Sums"})
    forms = Form.at(portal_for(account), "/portal/evals/new").fill(new), Form.at(portal_for(account), path)
    meet_after(monkeypatch, conflicts, "named_suite")
    saved, refused = sorted(together(forms[0].post, forms[1].fill(fields).post), key=lambda r: r.status_code)
    assert (saved.status_code, refused.status_code) == (302, 400)
    assert "You already have" in refused.text
    assert Suite.objects.filter(name="Sums").count() == 1


def test_two_copies_of_one_draft_at_once_make_one_suite(account, monkeypatch):
    copy = partial(saving.same_or_new_suite, account, suite_from_document(suite_body(), Kind.EVAL))
    meet_after(monkeypatch, saving, "new_id")
    assert together(copy, copy) == [Suite.objects.get()] * 2


def test_two_posts_of_one_name_at_once_each_make_a_suite(api, monkeypatch):
    meet_after(monkeypatch, saving, "new_id")
    assert len(set(together(*(partial(create, ApiClient(api.account)) for _ in range(2))))) == 2
    assert sorted(Suite.objects.values_list("number", flat=True)) == [1, 2]


def test_one_suite_is_parsed_while_anothers_parsing_takes_long(api, monkeypatch):
    paths, parse, both = [create(api), create(api)], models.tasks_from_canonical, threading.Barrier(2)
    monkeypatch.setattr(models, "tasks_from_canonical", lambda text: (both.wait(20), parse(text))[1])
    answers = together(*(partial(ApiClient(api.account).get, path) for path in paths))
    assert [answer.status_code for answer in answers] == [200, 200]
