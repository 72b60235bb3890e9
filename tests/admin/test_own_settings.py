"""An engine's API and headers, and a model's own settings, in the admin."""

import pytest

from catalogue.models import Engine
from catalogue.parameters import UNSTATED
from catalogue.targets import find_target
from tests.admin.browsing import errors

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

ENGINE, MODEL = "/admin/catalogue/engine/loopback/change/", "/admin/catalogue/model/adder/change/"


def test_headers_are_typed_on_lines_and_survive_another_save(operator):
    operator.submit(ENGINE, api="responses", headers="X-Site: https://a.example\r\n\r\nX-Gate: ${GATE}")
    assert errors(operator.submit(ENGINE, concurrency="")) == {}
    headers = {"X-Site": "https://a.example", "X-Gate": "${GATE}"}
    assert Engine.objects.values_list("api", "headers", "concurrency").get() == ("responses", headers, None)
    for wrong in ("no colon", "A: 1\nA: 2"):
        assert set(errors(operator.submit(ENGINE, headers=wrong))) == {"headers"}
    operator.submit(ENGINE, headers="")
    assert Engine.objects.get().headers == {}


@pytest.mark.parametrize(("typed", "kept"), [("none", None), ("0", "0"), ("0.70", "0.7"), ("", UNSTATED)])
def test_a_models_settings_survive_another_save(operator, typed, kept):
    operator.submit(
        MODEL, temperature="1", max_tokens="900", extra_body="top_k: 20", cache_write_price="1.25"
    )
    operator.submit(MODEL, temperature=typed)
    assert errors(operator.submit(MODEL, name="Other")) == {}
    target = find_target("adder")
    assert (target.temperature, target.max_tokens, target.extra_body) == (kept, 900, {"top_k": 20})
    assert target.price.cache_write == 1_250_000


def test_a_models_settings_follow_the_rules_of_the_file(operator):
    wrong = {"temperature": "3", "extra_body": '{"n": 2}', "max_tokens": "100", "context_tokens": "100"}
    assert set(errors(operator.submit(MODEL, wrong))) == {"temperature", "extra_body", "max_tokens"}
