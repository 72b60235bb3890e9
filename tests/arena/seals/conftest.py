import pytest

from tests.admin.conftest import author, operator  # noqa: F401
from tests.arena.audit.conftest import command  # noqa: F401
from tests.arena.challenge_helpers import add_judge


@pytest.fixture(autouse=True)
def catalogue(model, house):
    add_judge()
