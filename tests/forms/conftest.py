import pytest

from tests.factories import AccountFactory, ApiClient
from tests.forms.site import NAME, PASSWORD, Browser


@pytest.fixture
def owner(model, house):
    return AccountFactory(username=NAME, password=PASSWORD, is_staff=True, is_superuser=True)


@pytest.fixture
def api(owner):
    return ApiClient(owner)


@pytest.fixture
def tab(owner):
    (browser := Browser()).sign_in()
    return browser
