import threading

import pytest
from django.db.backends.signals import connection_created

from arena import foreground, passes
from tests.engine import add_up
from tests.factories import ModelFactory, publish_suite

pytestmark = pytest.mark.database

MODELS = 3 * foreground.CONNECTIONS


def test_the_models_of_a_pass_run_together_on_a_few_connections_and_show_progress(engine, house, capsys):
    models = [ModelFactory().id for _ in range(MODELS)]
    publish_suite(roster=models)
    runs, together, connections = passes.start()[1], threading.Barrier(3 * MODELS), set()
    engine.reply = lambda seen: (together.wait(60), add_up(seen))[1]

    def note(connection, **_):
        if connection.settings_dict.get("POOL_SIZE"):
            connections.add(connection.connection)

    connection_created.connect(note)
    assert [run.passed for run in foreground.finish(runs)] == [3] * MODELS
    assert 0 < len(connections) <= foreground.CONNECTIONS
    shown = capsys.readouterr().err
    assert [model for model in models if f"  {model}: 3/3\n" not in shown] == []
