import errno

import pytest

from sable.monitoring.logs import SafeFormatter
from sable.pages.refusals import server_error
from sable.web.visits import visit_of


def test_the_page_for_a_server_fault_needs_no_database(rf):
    response = server_error(rf.get("/"))
    assert response.status_code == 500
    assert b"That did not work" in response.content


@pytest.mark.parametrize("path", ["/v1", "/v1/evals/", "/v1/completions"])
def test_an_unknown_route_points_to_the_reference(db, client, path):
    response = client.get(path)
    assert response.status_code == 404
    assert "listed at /api" in response.content.decode()


def test_an_error_in_a_stream_is_logged_here_and_the_server_never_sees_its_text(db, rf, caplog):
    def pieces():
        yield b"first"
        raise ValueError("what a model said")

    stream = visit_of(rf.get("/")).in_turns(pieces())
    assert next(stream) == b"first"
    with pytest.raises(ConnectionResetError) as hung_up:
        next(stream)
    logged = SafeFormatter().format(caplog.records[0])
    assert logged.endswith("builtins.ValueError")
    assert (hung_up.value.errno, hung_up.value.__suppress_context__) == (errno.ECONNRESET, True)
