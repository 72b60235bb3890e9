import json
import threading
from datetime import timedelta
from functools import partial

import pytest
from django.core import mail
from django.db import connection
from django.utils import timezone

from catalogue.models import Alias, Model
from evals import jobs as evals_jobs
from evals.models import Alert, Monitor, Run, Suite
from evals.runs import alerts, monitors
from evals.suites import saving
from receipts import chains
from sable.accounts.models import Account
from tests.engine import Raw, add_up
from tests.evals.races import meet_after, together
from tests.evals.runs import ASYNC, allow, create, portal_path, run, suite_body, wrong_on
from tests.factories import AccountFactory, ApiClient, ModelFactory, portal_for, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

MONITOR = {"schedule": "0 * * * *", "monthly_budget_micro_usd": 1_000_000, "email": "owner@example.org"}


@pytest.fixture(autouse=True)
def clock(monkeypatch, settings):
    """Early in a month, so that no test crosses into the next by accident."""
    settings.SABLE_SENDS_EMAIL = True
    moment = [timezone.now().replace(day=2, hour=0, minute=30)]
    monkeypatch.setattr(timezone, "now", lambda: moment[0])
    return moment


@pytest.fixture
def tick(clock):
    def advance(hours=1):
        clock[0] += timedelta(hours=hours)
        evals_jobs.start_due_monitors()

    return advance


def monitored(api, cases=8, **changes):
    suite = create(api, cases)
    assert api.put(f"{suite}/monitor", MONITOR | changes).status_code == 200
    return suite


def test_a_monitor_is_set_read_and_removed(api, tick):
    suite = create(api)
    missing = api.get(f"{suite}/monitor")
    assert missing.status_code == 404
    assert "has no monitor" in missing.json()["error"]["message"]
    saved = api.put(f"{suite}/monitor", MONITOR).json()
    assert saved.items() >= MONITOR.items()
    assert saved["next_run_at"].endswith("02T01:00:00Z")
    assert api.get(f"{suite}/monitor").json() == saved
    assert api.delete(f"{suite}/monitor").status_code == 204
    tick()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"schedule": "daily"},
        {"schedule": "* * * * * *"},
        {"schedule": "0 0 31 2 *"},
        {"schedule": "0 0 * * \0"},
        {"monthly_budget_micro_usd": -1},
        {"monthly_budget_micro_usd": None},
        {"monthly_budget_micro_usd": 10**30},
        {"email": "a@example.org\nBcc: b@example.org"},
        {"budget": 5},
    ],
)
def test_a_faulty_monitor_is_refused_by_name(api, change):
    response = api.put(f"{create(api)}/monitor", MONITOR | change)
    assert (response.status_code, response.json()["error"]["param"]) == (400, *change)


def test_a_site_that_cannot_send_takes_no_address(api, portal, settings):
    suite, settings.SABLE_SENDS_EMAIL = create(api), False
    refused = api.put(f"{suite}/monitor", MONITOR)
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "email")
    form = {"schedule": "0 6 * * *", "budget": "1", "email": MONITOR["email"]}
    page = portal.post(f"{portal_path(suite)}/monitor", form)
    assert (page.status_code, "This site cannot send email" in page.text) == (400, True)
    assert 'name="email"' in page.text
    assert 'name="email"' not in portal.get(f"{portal_path(suite)}/monitor").text
    assert api.get(f"{suite}/monitor").status_code == 404
    assert api.put(f"{suite}/monitor", MONITOR | {"email": None}).status_code == 200


def test_a_slot_runs_once_and_missed_slots_make_one_run(api, tick, jobs):
    suite = monitored(api)
    tick(0)
    assert not Run.objects.exists()
    tick(5), tick(0)
    api.put(f"{suite}/monitor", MONITOR | {"email": None})
    tick(0)
    jobs.run()
    assert [(row["scheduled"], row["passed"]) for row in api.get(f"{suite}/runs").json()["data"]] == [
        (True, 8)
    ]


def test_schedulers_that_race_start_one_run(api, clock):
    def schedule():
        barrier.wait()
        monitors.start_due(clock[0] + timedelta(hours=1))
        connection.close()

    monitored(api)
    barrier = threading.Barrier(6)
    schedulers = [threading.Thread(target=schedule) for _ in range(6)]
    for scheduler in schedulers:
        scheduler.start()
    for scheduler in schedulers:
        scheduler.join()
    assert Run.objects.count() == 1


def test_only_a_significant_drop_alerts_and_it_sends_one_email(api, engine, tick, jobs):
    suite = monitored(api, 10)
    for reply in (add_up, wrong_on(*range(5)), add_up, wrong_on(*range(6)), wrong_on(*range(6)), add_up):
        engine.reply = reply
        tick()
        jobs.run()
        evals_jobs.send_alerts()

    alert, (email,) = Alert.objects.get(), mail.outbox
    assert (alert.kind, alert.run.number, alert.run.p_value) == ("drop", 4, 2 / 64)
    assert (email.to, email.subject) == (["owner@example.org"], "[Sable] Significant drop: Sums")
    assert alert.run.get_absolute_url() in email.body
    portal, page = portal_for(api.account), portal_path(suite)
    assert "1 alert" in portal.get("/portal/evals").text
    assert alert.message in portal.get(page).text
    assert alert.message not in portal.post(f"{page}/alerts/dismiss", follow=True).text
    assert alert.message in portal.get(f"{page}/monitor").text


@pytest.mark.parametrize("sends_email", [True, False])
def test_a_failed_scheduled_run_alerts_and_a_manual_one_does_not(
    api, engine, tick, jobs, settings, sends_email
):
    suite = monitored(api)
    settings.SABLE_SENDS_EMAIL, engine.reply = sends_email, Raw(status=401)
    run(api, suite)
    tick()
    jobs.run()
    assert [alert["kind"] for alert in api.get(f"{suite}/monitor").json()["alerts"]] == ["failed"]
    assert len(mail.outbox) == sends_email


@pytest.mark.parametrize(("cases", "most"), [(5, 3), (6, 4), (9, 5)])
def test_a_drop_that_is_not_significant_alerts_when_most_cases_break(api, engine, tick, jobs, cases, most):
    monitored(api, cases)
    for reply in (add_up, wrong_on(*range(most - 1)), add_up, wrong_on(*range(most))):
        engine.reply = reply
        tick()
        jobs.run()
    assert (Alert.objects.get().run.number, mail.outbox[0].subject) == (4, "[Sable] Most cases broke: Sums")


def test_a_history_and_its_alerts_go_on_as_variants_come_and_go(api, engine, tick, jobs):
    suite, good, bad = monitored(api, 9), {}, {"system": "Chat."}
    engine.reply = lambda seen: (wrong_on(*range(6)) if len(seen.body["messages"]) > 1 else add_up)(seen)
    for edit in (
        good,
        {"variants": [{"name": "first", **bad}]},
        {"variants": [{"name": "first", **good}]},
        {"variants": [{"name": "renamed", **bad}]},
        {"variants": [{"name": "renamed", **good}]},
        {"variants": [{"name": "ahead", **bad}, {"name": "renamed"}]},
        {"variants": [{"name": "renamed"}]},
        bad,
    ):
        assert api.put(suite, suite_body(9, **edit)).status_code == 200
        tick()
        jobs.run()
    assert [alert.run.number for alert in Alert.objects.filter(kind="drop").order_by("pk")] == [2, 4, 6, 8]
    assert [run.baseline and run.baseline.number for run in Run.objects.order_by("number")] == [
        None,
        *range(1, 8),
    ]


def test_a_command_changes_nothing_of_a_monitored_suite(api, engine, tick, jobs, client_command, tmp_path):
    def command(*flags, **edit):
        (tmp_path / "sums.json").write_text(json.dumps(suite_body(8) | edit))
        return client_command("eval", tmp_path / "sums.json", "--json", *flags)

    suite = f"/v1/evals/{json.loads(command('--label', 'main').out)['runs'][0]['suite_id']}"
    api.put(f"{suite}/monitor", MONITOR)
    before, engine.reply = api.get(suite).json(), wrong_on(*range(8))
    for flags in (["--baseline", "main"], ["--fail-on-regression"]):
        done = command(*flags, cases=sums(9), system="Chat.", variants=[{"name": "new"}])
        assert (done.code, "0 fixed, 8 broken" in done.err, "kept in a copy" in done.err) == (1, True, True)
    assert (api.get(suite).json(), Alert.objects.count(), Suite.objects.count()) == (before, 0, 2)
    assert portal_for(api.account).get("/portal/evals").text.count(">Monitored<") == 1
    engine.seen.clear()
    tick()
    jobs.run()
    assert [len(seen.body["messages"]) for seen in engine.seen] == [1] * 8
    assert "passed 0 of 8 cases, down from 8 of 8" in Alert.objects.get().message
    assert saving.named_suite(api.account, Suite.objects.first().draft).monitor  # which an upload replaces


def test_an_owner_with_no_credit_is_told(tick, jobs):
    monitored(ApiClient(AccountFactory(credit=0)))
    tick()
    jobs.run()
    assert "Run 1 failed. There is too little credit" in mail.outbox[0].body


def test_an_account_gets_only_so_many_emails_a_day(api, engine, tick, jobs, settings):
    allow(settings, EMAILS_A_DAY=2)
    engine.reply = Raw(status=401)
    for _ in range(3):
        monitored(api)
    for hours, emails in ((1, 2), (1, 2), (25, 4)):
        tick(hours)
        jobs.run()
        assert len(mail.outbox) == emails
    assert Alert.objects.count() == 9


def test_a_run_that_its_owner_cancels_is_no_alert(api, tick):
    suite = monitored(api)
    tick()
    assert api.post(f"{suite}/runs/{Run.objects.get().id}/cancel").json()["error_class"] == "cancelled"
    assert not Alert.objects.exists()


def test_a_model_that_has_gone_is_reported_once(api, tick, jobs):
    monitored(api)
    Model.objects.all().delete()
    tick(), tick()
    jobs.run()
    assert (Alert.objects.get().kind, len(mail.outbox)) == ("refused", 1)


def test_an_email_that_could_not_be_sent_is_tried_again_later(api, engine, tick, jobs, clock, settings):
    engine.reply, working = Raw(status=401), settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "no.such.Backend"
    monitored(api)
    tick()
    jobs.run()
    settings.EMAIL_BACKEND = working
    alerts.send_due(clock[0])
    assert mail.outbox == []
    for _ in range(2):
        alerts.send_due(clock[0] + alerts.EMAIL_RETRY)
    assert len(mail.outbox) == 1


def test_the_budget_counts_open_runs_at_their_ceiling_and_closed_ones_at_their_cost(api, tick, jobs):
    suite = create(api, 2)
    ceiling = api.get(suite).json()["ceiling_micro_usd"]
    api.put(f"{suite}/monitor", MONITOR | {"monthly_budget_micro_usd": ceiling + 100})
    run(api, suite)  # not the monitor's, so not counted

    tick(), tick()
    assert api.get(f"{suite}/monitor").json()["month_used_micro_usd"] == ceiling
    for _ in range(3):
        jobs.run()
        tick()
    assert api.get(f"{suite}/monitor").json()["month_used_micro_usd"] == 200
    assert (Alert.objects.get().kind, mail.outbox) == ("budget", [])
    assert "Budget spent" in portal_for(api.account).get(portal_path(suite)).text

    api.delete(f"{suite}/monitor")
    api.put(f"{suite}/monitor", MONITOR | {"monthly_budget_micro_usd": ceiling + 100})
    tick()
    assert Run.objects.count() == 3
    tick(31 * 24)
    assert Run.objects.count() == 4


def test_runs_do_not_pile_up_behind_a_slow_worker(api, tick):
    monitored(api)
    for _ in range(5):
        tick()
    assert Run.objects.count() == monitors.MAX_OPEN_RUNS


def test_a_disabled_account_and_a_deleted_suite_start_nothing(api, tick):
    api.delete(monitored(api))
    monitored(api)
    api.account.is_active = False
    api.account.save()
    tick()
    assert (Monitor.objects.count(), Run.objects.count()) == (1, 0)


def test_a_monitor_can_be_sent_back_as_it_was_read(api):
    path = f"{monitored(api)}/monitor"
    assert api.put(path, api.get(path).json() | {"email": None}).json()["email"] is None


def test_a_schedule_that_never_comes_says_so(api):
    response = api.put(f"{create(api)}/monitor", MONITOR | {"schedule": "0 0 */31 2 1#5"})
    assert "it never comes" in response.json()["error"]["message"]


def test_a_cause_that_only_the_owner_can_mend_is_emailed_once_while_it_lasts(api, account, jobs, tick):
    monitored(api)
    for cap in (0, 0, 0, None, 0):
        Account.objects.filter(pk=account.pk).update(monthly_cap_micro_usd=cap)
        tick()
        jobs.run()
    assert (Alert.objects.count(), len(mail.outbox)) == (4, 2)


def test_an_account_has_only_so_many_monitors_and_can_change_those(api, portal, settings):
    first, _, another = monitored(api), monitored(api), create(api)
    allow(settings, MONITORS=2)
    refused = api.put(f"{another}/monitor", MONITOR)
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "too_many_monitors")
    page = portal.post(f"{portal_path(another)}/monitor", {"schedule": "0 * * * *", "budget": "1"})
    assert "The limit on your monitors is 2, and you have 2. Stop 1 to make room." in page.text
    assert api.put(f"{first}/monitor", MONITOR | {"schedule": "5 * * * *"}).status_code == 200
    monitored(ApiClient(AccountFactory()))
    api.delete(f"{first}/monitor")
    assert api.put(f"{another}/monitor", MONITOR).status_code == 200


def test_two_monitors_at_once_cannot_both_be_the_last(api, settings, monkeypatch):
    allow(settings, MONITORS=1)
    meet_after(monkeypatch, monitors, "CronSim")
    saves = [partial(ApiClient(api.account).put, f"{create(api)}/monitor", MONITOR) for _ in range(2)]
    assert sorted(answer.status_code for answer in together(*saves)) == [200, 409]


def test_deleting_suites_and_their_alerts_gives_no_more_emails(api, engine, tick, jobs, settings):
    allow(settings, EMAILS_A_DAY=2)
    engine.reply = Raw(status=401)
    for hours, emails in ((1, 1), (1, 2), (1, 2), (21, 2), (1, 3)):
        suite = monitored(api)
        tick(hours)
        jobs.run()
        assert (Alert.objects.count(), len(mail.outbox)) == (1, emails)
        api.delete(suite)


def test_an_alert_with_no_address_uses_none_of_the_days_emails(api, engine, tick, jobs, settings):
    allow(settings, EMAILS_A_DAY=1)
    engine.reply = Raw(status=401)
    for email in (None, MONITOR["email"]):
        monitored(api, email=email)
        tick()
        jobs.run()
    assert len(mail.outbox) == 1


def month_used(api, suite):
    return api.get(f"{suite}/monitor").json()["month_used_micro_usd"]


def test_a_suite_that_is_deleted_and_made_again_keeps_what_its_monitor_spent(api, tick, jobs):
    budget = {
        "monthly_budget_micro_usd": api.post("/v1/evals", suite_body(2)).json()["ceiling_micro_usd"] + 100
    }
    for spent in (100, 200, 200):
        suite = monitored(api, 2, **budget)
        tick()
        jobs.run()
        assert month_used(api, suite) == spent
        api.delete(suite)

    other = create(api, 2, name="Other")
    api.put(f"{other}/monitor", MONITOR)
    outsider, suite = ApiClient(AccountFactory()), monitored(api, 2, **budget)
    assert (month_used(api, other), month_used(outsider, monitored(outsider))) == (0, 0)
    tick(31 * 24)
    jobs.run()
    assert month_used(api, suite) == 100


def test_a_deleted_suites_run_counts_at_its_ceiling_until_it_closes(api, tick, clock):
    suite = monitored(api)
    tick()
    scheduled = Run.objects.get()
    assert chains.claim(scheduled.chain_id, clock[0])  # as a worker would, so that deleting cannot close it
    api.delete(suite)
    assert month_used(api, monitored(api)) == scheduled.ceiling_micro_usd


def test_a_slot_waits_quietly_while_the_account_has_too_many_runs_open(api, tick, jobs, settings, caplog):
    allow(settings, OPEN_RUNS=1)
    suite = monitored(api)
    api.post(f"{suite}/run", headers=ASYNC)
    slot = Monitor.objects.get().next_run_at
    tick(), tick(0)
    assert (Run.objects.count(), Alert.objects.count(), caplog.records) == (1, 0, [])
    jobs.run()
    tick(0)
    jobs.run()
    assert Run.objects.get(slot=slot).passed == 8


def test_a_slot_whose_suite_is_saved_after_its_quote_runs_the_new_suite(api, tick, monkeypatch):
    suite, quote = monitored(api), monitors.quote_revision

    def overtaken(*args):
        api.put(suite, suite_body(2))
        return quote(*args)

    monkeypatch.setattr(monitors, "quote_revision", overtaken)
    tick(), tick(0)
    ceiling = api.get(suite).json()["ceiling_micro_usd"]
    assert list(Run.objects.values_list("total", "ceiling_micro_usd")) == [(2, ceiling)]


def test_a_monitor_says_that_its_alias_moved_to_a_worse_model(api, portal, engine, tick, jobs):
    Alias.objects.create(name="latest", model_id="adder")
    run(api, suite := create(api, 8, model="latest"))
    api.put(f"{suite}/monitor", MONITOR)
    Alias.objects.update(model=ModelFactory(id="other"))
    engine.reply = wrong_on(*range(8))
    tick()
    jobs.run()
    message = (
        "Run 2 used another model, other, which passed 0 of 8 cases. "
        "In run 1, adder passed 8 of 8: 8 broken, 0 fixed, p = 0.008."
    )
    assert list(Alert.objects.values_list("kind", "message")) == [("drop", message)]
    [email] = mail.outbox
    assert (email.subject, message in email.body) == ("[Sable] Another model scored lower: Sums", True)
    for tab in ("", "/monitor"):
        shown = portal.get(portal_path(suite) + tab).text
        assert "Another model scored lower" in shown
        assert "Significant drop" not in shown
