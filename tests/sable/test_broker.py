from queue import Empty

import pytest

from sable.background import broker
from sable.celery import app


@pytest.fixture
def channel(tmp_path):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    with app.connection_for_write(transport_options=folders) as connection:
        yield connection.channel()


def test_a_message_is_not_in_the_queue_until_it_is_written(channel, monkeypatch):
    sizes, write = [], broker.Path.write_text

    def watched(*args, **options):
        write(*args, **options)
        sizes.append(channel._size("jobs"))

    monkeypatch.setattr(broker.Path, "write_text", watched)
    channel._put("jobs", {"body": "whole"})
    assert (sizes, channel._get("jobs")) == ([0], {"body": "whole"})


def test_a_cut_message_is_dropped_and_the_next_is_delivered(channel, tmp_path):
    (tmp_path / f"0_{tmp_path.name}.jobs.msg").touch()
    channel._put("jobs", {"body": "whole"})
    with pytest.raises(Empty):
        channel._get("jobs")
    assert channel._get("jobs") == {"body": "whole"}
