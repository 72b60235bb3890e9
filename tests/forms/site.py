"""A site with one of everything, a browser's tab on it, and what a person might type there."""

import json
import time
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from urllib.parse import urlsplit

from django.apps import apps
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.urls import resolve
from django.utils import timezone

from arena import passes
from arena.challenges import entries
from catalogue import provider_keys
from catalogue.models import Alias, Engine, Guardrail
from evals.models import Alert, Suite
from evals.runs import lifecycle, monitors
from evals.suites.skills import save_skill
from receipts.formats import Payer
from receipts.gateway.patience import Wait
from receipts.models import Chain
from sable.accounts import tokens
from sable.accounts.models import Token
from tests.evals.runs import create, run
from tests.factories import AccountFactory, ApiClient, ModelFactory, finish, publish_suite, run_pass, sums
from tests.html_forms import Page

NAME, PASSWORD = "operator", "first of all passwords"
_BY_ROUTE = {"eval-copy": {"model": "spare"}, "admin:auth_user_password_change": {"username": None}}
_BOOKKEEPING = ("sessions.", "axes.", "accounts.SentForm", "accounts.KeptForm")


def build():
    """Needs the fixtures `model` and `house`."""
    owner = AccountFactory(username=NAME, password=PASSWORD, is_staff=True, is_superuser=True)
    AccountFactory(username="a-runner")
    Alias.objects.create(name="usual", model=ModelFactory(id="spare"))
    Guardrail.objects.create(name="No secrets", pattern="secret")
    provider_keys.save_key(owner, Engine.objects.get(), "a-key")
    save_skill(owner, "Brief", "Be brief.")
    _publish(owner)
    api = ApiClient(owner)
    run(api, create(api, variants=[{"name": "plain"}, {"name": "terse", "system": "Be terse."}]))
    suite, now = Suite.objects.get(), timezone.now()
    stopped = run(api, f"/v1/evals/{suite.id}", variant="terse")["run_id"]
    suite.runs.filter(pk=stopped).update(ending="failed", error_class="cancelled", passed=None)
    lifecycle.start(suite)
    monitors.save_monitor(suite, now, schedule="0 6 * * *", monthly_budget_micro_usd=10**6, email="")
    Alert.objects.create(suite=suite, kind=Alert.Kind.REFUSED, message="It could not start.", created_at=now)
    tokens.issue(owner, Token.Kind.API_KEY, name="A key")
    return owner


def _publish(owner):
    challenge = publish_suite(roster=["adder"], challenge={"mode": "open", "payer": "either"})
    run_pass()
    choice = entries.Choice("adder", Payer.CREDITS, "Add up.")
    finish(entries.start("sums", owner, choice, entries.quote(challenge, owner, choice).sha256))
    publish_suite(slug="waits", name="Waits", roster=["spare"])
    [waiting] = passes.start(["waits"])[1]
    wait = asdict(
        Wait("loopback", rate_limited=True, since=time.time(), until=time.time() + 600, gives_up_at=None)
    )
    Chain.objects.filter(pk=waiting.chain_id).update(waiting=wait)


def samples(who, route):
    """By field. `who` is 1 or 2, and no text of one is in the other's."""
    word = f"typed-{'one' if who == 1 else 'two'}"
    texts = ("name", "text", "input", "label", "note", "skill", "slug", "username", "pattern", "system")
    dollars = ("amount", "budget", "monthly_cap_micro_usd", "prompt_price", "completion_price")
    return {
        **dict.fromkeys((*texts, "id", "routes-0-upstream_model", "api_key-name", "session-name"), word),
        **dict.fromkeys(dollars, f"{who}.2345"),
        **dict.fromkeys(
            ("password1", "password2", "new_password1", "new_password2"), f"hush {who} hush hush"
        ),
        "api_key": f"hush-{who}",
        "old_password": PASSWORD,
        "value": word,
        "base_url": f"http://127.0.0.1:1/{word}",
        "routes-0-engine": "loopback",
        "tasks": json.dumps([{"prompt": word, "assertions": [{"type": "contains", "value": "1"}]}]),
        "file": _file(word, route),
    } | _BY_ROUTE.get(route, {})


def _file(word, route):
    if "catalogue" in route:
        return SimpleUploadedFile(
            "a.json", json.dumps({"guardrails": [{"name": word, "pattern": "x"}]}).encode()
        )
    document = {"system": word, "cases": sums(2)}
    return None if "arena" in route else SimpleUploadedFile("a.json", json.dumps(document).encode())


def route_of(address):
    return _route_at(urlsplit(address).path)


@lru_cache(maxsize=4096)
def _route_at(path):
    return resolve(path).view_name


def stored():
    """Every row that a person's work could be in. It is read thousands of times, so it avoids the ORM."""
    rows = {}
    with connection.cursor() as cursor:
        for table, query in _queries().items():
            cursor.execute(query)
            rows |= {(table, row[0]): row for row in cursor.fetchall()}
    return rows


@lru_cache
def _queries():
    queries = {}
    for model in (each._meta for each in apps.get_models(True)):
        columns = [field.column for field in (model.pk, *model.concrete_fields) if field.name != "last_login"]
        if not model.label.startswith(_BOOKKEEPING):
            queries[model.label] = f"""SELECT "{'", "'.join(columns)}" FROM {model.db_table}"""
    return queries


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    cache.clear()


class Browser(Client):
    def __init__(self):
        super().__init__(enforce_csrf_checks=True)

    def sign_in(self, page=None, name=NAME):
        """On the sign-in page that it was sent to, or else on the portal's."""
        form = Page(page or self.get("/portal/sign-in")).forms[-1]
        return self.post(form.action, form.data() | {"username": name, "password": PASSWORD}, follow=True)

    def sign_out(self):
        form = Page(self.get("/portal/credit")).forms[0]
        self.post(form.action, form.data())

    def form(self, path, action=None):
        """The last that posts to `action`, or else to the page itself."""
        return form_on(self.get(path, follow=True), action)

    def send(self, form, **changes):
        return self.post(form.action, form.data() | changes, follow=True)


def form_on(response, action=None):
    forms = [form for form in Page(response).forms if form.posts]
    wanted = urlsplit(action or forms[-1].page).path
    return [form for form in forms if urlsplit(form.action).path == wanted][-1]
