"""A change to the catalogue, stopped half way while a suite is published. SQLite would queue the two."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from arena import policies
from arena.models import Suite
from catalogue import loading
from catalogue.files import read_catalogue
from catalogue.models import Model
from sable.errors import InvalidInput
from tests.admin.browsing import Visitor
from tests.deployment import eventually
from tests.factories import AccountFactory, ModelFactory, publish_suite

pytestmark = [
    pytest.mark.database,
    pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL"),
]


@pytest.fixture(autouse=True)
def models(engine):
    return [ModelFactory(id=name) for name in ("a", "b")]


def load(*names, upstream="new"):
    prices = {"prompt_usd_per_mtok": "1", "completion_usd_per_mtok": "1"}
    models = [{"id": name, "routes": [{"engine": "loopback", "model": upstream}], **prices} for name in names]
    loading.load_catalogue(read_catalogue(json.dumps({"models": models}).encode(), "catalogue.json"))


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        # Other tests' databases are on the same server, and have their own waits.
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        return cursor.fetchone()


def interleave(monkeypatch, first, pause_after, second):
    """Stops `first` after its call of `pause_after`, until `second` has ended or waits for a lock."""
    paused, go_on, original = threading.Event(), threading.Event(), getattr(*pause_after)

    def pausing(*args, **options):
        result = original(*args, **options)
        if not paused.is_set():
            paused.set()
            assert go_on.wait(30)
        return result

    def alone(action):
        try:
            return action()
        finally:
            connection.close()

    monkeypatch.setattr(*pause_after, pausing)
    with ThreadPoolExecutor(2) as pool:
        one = pool.submit(alone, first)
        eventually(lambda: paused.is_set() or one.done())
        assert paused.is_set(), one.result()
        other = pool.submit(alone, second)
        try:
            eventually(lambda: other.done() or someone_waits_for_a_lock())
        finally:
            go_on.set()
    return one, other


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_loading_a_catalogue_and_publishing_a_roster_do_not_deadlock(monkeypatch, order):
    loaded, published = interleave(
        monkeypatch, lambda: load(*order), (loading, "_save_model"), lambda: publish_suite(roster=["a", "b"])
    )
    loaded.result()
    assert sorted(published.result().roster.values_list("routes__upstream_model", flat=True)) == ["new"] * 2


def test_two_catalogues_in_opposite_orders_do_not_deadlock(monkeypatch):
    both = interleave(
        monkeypatch, lambda: load("a", "b"), (loading, "_save_model"), lambda: load("b", "a", upstream="last")
    )
    assert [each.exception() for each in both] == [None, None]
    assert list(Model.objects.values_list("routes__upstream_model", flat=True)) == ["last"] * 2


def test_a_route_is_pinned_as_the_catalogue_has_it_when_the_policy_is_logged(monkeypatch):
    challenge = {"mode": "pinned", "models": ["a"]}
    _, published = interleave(
        monkeypatch,
        lambda: load("a"),
        (loading, "_save_model"),
        lambda: publish_suite(challenge=challenge, roster=["a"]),
    )
    assert published.result().current.terms["challenge"]["pinned_route"]["upstream_model"] == "new"


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("/admin/catalogue/model/a/delete/", {}),
        ("/admin/catalogue/model/", {"action": "delete_selected", "_selected_action": "a"}),
    ],
)
@pytest.mark.parametrize("pause_after", ["prepare", "lock_suite"])
def test_a_model_deleted_meanwhile_is_refused_or_leaves_the_roster(monkeypatch, path, form, pause_after):
    operator = Visitor(AccountFactory(is_staff=True, is_superuser=True))
    published, deleted = interleave(
        monkeypatch,
        lambda: publish_suite(roster=["a", "b"]),
        (policies, pause_after),
        lambda: operator.post(path, form | {"post": "yes"}),
    )
    assert deleted.result().status_code == 302
    if pause_after == "prepare":
        with pytest.raises(InvalidInput, match="no model 'a'"):
            published.result()
        assert not Suite.objects.exists()
    else:
        assert [model.pk for model in published.result().roster.all()] == ["b"]
