import fnmatch
from types import SimpleNamespace

import pytest
from django.urls import get_resolver

from sable.errors import RateLimited
from sable.limits import MAX_NESTING, MAX_REQUEST_BYTES
from sable.web import rates
from tests.factories import AccountFactory, ApiClient

pytestmark = pytest.mark.database


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=6015)
    monkeypatch.setattr(rates, "time", SimpleNamespace(time=lambda: now.seconds))
    return now


def test_an_address_past_its_rate_gets_429_until_the_next_window(public, settings, clock):
    settings.SABLE_PUBLIC_RATE = (2, 60)
    answers = [public.get("/v1/auth/nonce") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert (answers[2]["Retry-After"], answers[2].json()["error"]["type"]) == ("45", "rate_limit_error")
    assert public.get("/v1/auth/nonce", REMOTE_ADDR="127.0.0.2").status_code == 200
    clock.seconds += 45
    assert public.get("/v1/auth/nonce").status_code == 200


@pytest.mark.parametrize(("wait_s", "said"), [(120, "120 s"), (121, "3 minutes"), (38_920, "11 hours")])
def test_a_long_wait_is_said_in_larger_units(wait_s, said):
    assert RateLimited(wait_s).message == f"Too many requests. Try again in {said}."


def test_an_account_has_one_rate_for_all_its_tokens(account, settings, clock):
    settings.SABLE_ACCOUNT_RATE = (1, 60)
    callers = [ApiClient(account), ApiClient(account), ApiClient(AccountFactory())]
    assert [caller.get("/v1/credit").status_code for caller in callers] == [200, 429, 200]


@pytest.mark.parametrize(("proxies", "forwarded"), [(0, "{}"), (1, "{}, 192.0.2.9")])
def test_a_caller_cannot_reset_its_rate_with_a_forwarded_header(public, settings, clock, proxies, forwarded):
    settings.SABLE_PUBLIC_RATE, settings.SABLE_PROXY_COUNT = (1, 60), proxies
    headers = [{"x-forwarded-for": forwarded.format(claim)} for claim in ("192.0.2.1", "192.0.2.2")]
    assert [public.get("/v1/auth/nonce", headers=each).status_code for each in headers] == [200, 429]


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ("192.0.2.1:50001", "192.0.2.1:50002", "192.0.2.2:50001"),
        ("192.0.2.1", "[::ffff:192.0.2.1]:1", "192.0.2.2"),
        ("[2001:db8::1]:50001", "2001:db8::2", "[2001:db8:0:1::1]:50001"),
        ("2001:db8:0:0:0:0:0:1:50001", "2001:db8::1", "2001:db8:0:1::1"),
        ("unknown", "", "192.0.2.1"),
    ],
)
def test_a_forwarded_address_is_counted_without_its_port(public, settings, clock, first, same, other):
    settings.SABLE_PUBLIC_RATE, settings.SABLE_PROXY_COUNT = (1, 60), 1
    answers = [
        public.get("/v1/auth/nonce", headers={"x-forwarded-for": each}) for each in (first, same, other)
    ]
    assert [answer.status_code for answer in answers] == [200, 429, 200]


def test_pages_are_counted_by_account_or_else_by_address(portal, client, settings, clock):
    settings.SABLE_PAGE_RATE = (1, 60)
    assert [each.get("/").status_code for each in (client, client, portal, portal)] == [200, 429, 200, 429]
    assert "Try again in 45 s" in client.get("/").text
    assert client.get("/healthz").status_code == 200


def test_every_route_that_is_named_as_heavy_exists(settings):
    names = [name for name in get_resolver().reverse_dict if isinstance(name, str)]
    names += [f"admin:{name}" for name in get_resolver().namespace_dict["admin"][1].reverse_dict]
    patterns = (*settings.SABLE_HEAVY_ROUTES, *settings.SABLE_HEAVY_WRITES)
    assert [pattern for pattern in patterns if not fnmatch.filter(names, pattern)] == []


@pytest.mark.parametrize("rate", ["SABLE_PUBLIC_RATE", "SABLE_SIGN_IN_RATE"])
@pytest.mark.parametrize("path", ["/portal/sign-in", "/portal/sign-in/message", "/portal/sign-in/wallet"])
def test_the_sign_in_forms_count_against_both_rates(db, client, settings, clock, path, rate):
    setattr(settings, rate, (1, 60))
    assert [client.post(path).status_code == 429 for _ in range(2)] == [False, True]


@pytest.mark.parametrize("path", ["/v1/receipts/verify", "/portal/sign-in"])
def test_a_request_past_the_size_limit_is_refused_by_name(public, path):
    response = public.post(path, {"receipt": "x" * MAX_REQUEST_BYTES})
    assert response.status_code == 413
    assert "4 MiB" in response.text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"a":' + "[" * MAX_NESTING + "]" * MAX_NESTING + "}", "64 levels"),
        ("[" * 100_000, "64 levels"),
        ('{"a":"\\ud800"}', "lone surrogate"),
        ('{"a":NaN}', "not finite"),
        ("[1]", "JSON object"),
        (b"\xff{}", "UTF-8"),
    ],
    ids=["deep", "very deep", "surrogate", "nan", "list", "bytes"],
)
def test_a_body_that_is_not_plain_json_is_refused_with_the_cause(public, body, cause):
    response = public.post("/v1/receipts/verify", body)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/v1/receipts/shared/a%00", "/receipts/a%00", "/v1/arena/runs?model=%00"])
def test_a_nul_in_an_address_never_reaches_the_database(public, path):
    assert public.get(path).status_code == 400


def test_the_health_check_is_open_to_any_origin_like_the_other_public_routes(public):
    assert public.get("/healthz")["Access-Control-Allow-Origin"] == "*"
