import asyncio
import gc
import importlib
import os
import pickle
import shutil
import sys
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.apps import apps
from django.conf import settings as django_settings
from django.core.cache import cache
from django.core.management import call_command
from django.core.servers.basehttp import WSGIRequestHandler
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import settings as hypothesis_settings
from whitenoise.middleware import WhiteNoiseMiddleware

from arena import foreground
from evals.suitefiles.data import confinement
from receipts.gateway import dispatch
from receipts.gateway.pace import line
from receipts.keys import ensure_keys
from sable.background import queue
from sable.db.backends.pool import _pool_of_size
from sable.web.visits import Visit
from tests.deployment import Deployment
from tests.engine import FakeEngine
from tests.factories import AccountFactory, ApiClient, EngineFactory, ModelFactory, portal_for
from tests.guards import guards_lifted
from tests.needs import require

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# Otherwise each answer of `live_server` waits 40 ms for its headers to be acknowledged.
WSGIRequestHandler.disable_nagle_algorithm = True

_MADE_BY_MIGRATE = ("django_content_type", "auth_permission", "auth_group", "auth_group_permissions")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among them
def pytest_collection_modifyitems(items):
    for test in items:
        if {"deployment", "live_server", "chromium", "real_models"}.intersection(test.fixturenames):
            test.add_marker(pytest.mark.services)
    # The long tests go first, so that no worker is left with one when the others have finished.
    items.sort(key=lambda test: (not test.get_closest_marker("services"), "chromium" in test.fixturenames))


def pytest_collection_finish():
    sys.setrecursionlimit(1000)  # the tests' wallet imports eth_account, which raises it past the stack's end
    gc.freeze()  # what has been imported stays, so the collector need not search it again and again


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """A pass leaves idle connections in its pool, and PostgreSQL drops no database that has any."""
    yield
    while idle := _pool_of_size(foreground.CONNECTIONS).take_idle():
        idle[0].close()


@pytest.fixture(scope="session", autouse=True)
def static_files_listed_once():
    """Each test client loads the middleware anew, and WhiteNoise would list every static file for each."""
    files = WhiteNoiseMiddleware().files
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WhiteNoiseMiddleware, "add_files_from_finders", lambda self: self.files.update(files))
        yield


def wipe_database():
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    with guards_lifted(), transaction.atomic(), connection.cursor() as cursor:
        for table in tables - set(_MADE_BY_MIGRATE):
            cursor.execute(f'DELETE FROM "{table}"')


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker, jobs):
    """Real commits in every test, since threads, locks and on-commit jobs are what is being tested."""
    with django_db_blocker.unblock():
        cache.clear()
        # An engine can get an earlier one's port, and must not get its pace too.
        for earlier in list(line._lines.values()):
            earlier._used_at = 0  # which ends the thread that reports it
        line._lines.clear()
        (django_settings.SABLE_HOME / "pace.json").unlink(missing_ok=True)
        ensure_keys()
        yield
        wipe_database()


@pytest.fixture
def db(transactional_db):
    pass


class Jobs(list):
    """The jobs that were queued, each a name and its ids."""

    def run(self):
        while self:
            name, ids = self.pop(0)
            module, _, function = name.rpartition(".")
            getattr(importlib.import_module(module), function)(*ids)


@pytest.fixture
def jobs(monkeypatch):
    queued = Jobs()
    monkeypatch.setattr(queue, "send", lambda name, ids: queued.append((name, ids)))
    return queued


@pytest.fixture
def engine(db, monkeypatch):
    """A loopback engine that is in the catalogue as `loopback`."""
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_S", 0.001)
    monkeypatch.setenv("LOOPBACK_KEY", "platform-key")
    with FakeEngine() as server:
        EngineFactory(base_url=server.url, api_key_env="LOOPBACK_KEY", runner_keys=True)
        yield server


@pytest.fixture
def model(engine):
    return ModelFactory(id="adder")


@pytest.fixture
def house(db):
    return AccountFactory(username="house")


@pytest.fixture
def account(db):
    return AccountFactory()


@pytest.fixture
def api(account):
    return ApiClient(account)


@pytest.fixture
def portal(account):
    return portal_for(account)


@pytest.fixture
def public(db):
    return ApiClient()


@pytest.fixture
def client_command(live_server, api, monkeypatch, capsys):
    """Runs a command that is a client of SABLE_URL, in this process, as `account`."""
    monkeypatch.setenv("SABLE_URL", live_server.url)
    monkeypatch.setenv("SABLE_SESSION_TOKEN", api.secret)

    def run(*arguments):
        code = 0
        try:
            call_command(*map(str, arguments))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def heavy_turns(monkeypatch):
    """The account of each request that has taken one."""
    taken, take = [], Visit.take_heavy_turn
    monkeypatch.setattr(Visit, "take_heavy_turn", lambda visit, who: (taken.append(who), take(visit, who)))
    return taken


@pytest.fixture
def unconfined(monkeypatch):
    """Expands templates in this process, for tests of what they give. Starting one costs more than a test."""

    def output_of(request):
        function, arguments, *_ = pickle.loads(request)
        return pickle.dumps(("result", function(*arguments)))

    monkeypatch.setattr(confinement, "_output_of", output_of)
    monkeypatch.setattr(confinement, "_send", lambda kind, content: None)
    monkeypatch.setattr(confinement, "signal", Mock())  # its timer would end the tests' own process


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path) as scratch:
        yield scratch


@contextmanager
def running_loop(loop):
    """Playwright marks its event loop as running on this thread, which Django would take for async code."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def chromium():
    """The browsers that all tests share, and their event loop, which tests without a page must not see."""
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.sync_api import sync_playwright

    with running_loop(None):
        playwright = sync_playwright().start()
        loop = asyncio.get_running_loop()

    @lru_cache
    def browser(keeps_pages):
        allowed = ["--disable-back-forward-cache"] if keeps_pages else []
        return playwright.chromium.launch(executable_path=program, ignore_default_args=allowed)

    yield browser, loop
    with running_loop(loop):
        playwright.stop()


@pytest.fixture
def keeps_pages():
    """Whether Back may take a page from the browser's memory."""
    return False


@pytest.fixture
def page(chromium, keeps_pages):
    """A page in a new profile. An uncaught script error or a breach of the content policy fails the test."""
    browser, loop = chromium
    with (
        pytest.MonkeyPatch.context() as patch,
        running_loop(loop),
        browser(keeps_pages).new_context() as profile,
    ):
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        tab, errors = profile.new_page(), []
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield tab
        connection.close()  # under that loop Django opened a second one, which would outlive the test
    assert errors == []


@pytest.fixture
def later(monkeypatch):
    """Moves this process's clock on. Takes the arguments of a `timedelta`."""

    def move(**span):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**span))

    return move
