import pytest

from catalogue.models import Engine, ProviderKey
from catalogue.provider_keys import read_key
from catalogue.targets import find_target
from sable.accounts.models import Token
from sable.errors import SableError
from tests.factories import AccountFactory, ApiClient

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

ROUTE, PAGE = "/v1/provider-keys/loopback", "/portal/provider-keys"


def key_of(account):
    return read_key(account, find_target("adder").endpoints[0])


def test_a_key_is_encrypted_replaced_and_forgotten(api, account):
    for key in ("first-secret", "second-secret"):
        assert "secret" not in api.put(ROUTE, {"api_key": f" {key}\n"}).text
        assert key_of(account) == key
        assert key not in ProviderKey.objects.get().sealed
    assert api.get(ROUTE).status_code == 405
    assert (api.delete(ROUTE).status_code, key_of(account)) == (204, None)


@pytest.mark.parametrize(
    "key", ["", "a secret", "secret\r\nHost: x", "secreté", "secret\0", "secret" * 700, None]
)
def test_a_key_that_no_header_could_carry_is_refused_without_an_echo(api, key):
    response = api.put(ROUTE, {"api_key": key})
    assert (response.status_code, ProviderKey.objects.count()) == (400, 0)
    assert "secret" not in response.text


def test_only_an_engine_that_takes_keys_gets_one(api):
    Engine.objects.update(runner_keys=False)
    assert api.put(ROUTE, {"api_key": "k"}).status_code == 400
    assert api.put("/v1/provider-keys/nothing", {"api_key": "k"}).status_code == 404


def test_an_outsider_cannot_touch_a_key(api, account, public, client):
    api.put(ROUTE, {"api_key": "secret"})
    outsider = AccountFactory()
    callers = (public, ApiClient(account, Token.Kind.API_KEY), ApiClient(outsider))
    assert [caller.delete(ROUTE).status_code for caller in callers] == [401, 401, 404]
    assert client.get(PAGE).url.startswith("/portal/sign-in")
    client.force_login(outsider)
    client.post(PAGE, {"engine": "loopback", "forget": ""})
    assert key_of(account) == "secret"


def test_an_encrypted_key_moved_to_another_account_does_not_open(api):
    api.put(ROUTE, {"api_key": "secret"})
    ProviderKey.objects.update(account=(other := AccountFactory()))
    with pytest.raises(SableError):
        key_of(other)


def test_the_page_shows_the_address_and_never_the_key(portal, account, engine):
    refused = portal.post(PAGE, {"engine": "loopback", "api_key": "a secret"})
    saved = portal.post(PAGE, {"engine": "loopback", "api_key": "secret"}, follow=True)
    assert (refused.status_code, key_of(account)) == (400, "secret")
    assert "secret" not in refused.text + saved.text
    assert engine.url in saved.text
    portal.post(PAGE, {"engine": "loopback", "forget": ""})
    assert key_of(account) is None


def test_a_key_is_saved_only_for_the_address_that_was_shown(portal, api, account, engine):
    api.put(ROUTE, {"api_key": "secret"})
    Engine.objects.update(base_url=f"{engine.url}/moved")
    response = portal.post(PAGE, {"engine": "loopback", "api_key": "secret", "base_url": engine.url})
    assert (response.status_code, key_of(account)) == (400, None)
    assert "your key has not followed it" in response.text


@pytest.mark.parametrize(
    "elsewhere",
    ["https://example.com/", "//example.com", "/\\example.com", "javascript:alert(1)", "/a\nb", "admin"],
)
def test_the_way_back_never_leaves_the_site(portal, elsewhere):
    def led_to(path):
        return portal.post(PAGE, {"engine": "loopback", "api_key": "k"}, query_params={"next": path}).url

    assert (led_to(elsewhere), led_to("/arena/challenges/sums/run")) == (PAGE, "/arena/challenges/sums/run")
