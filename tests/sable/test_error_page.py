import pytest

from sable.pages.refusals import server_error


def test_the_page_for_a_server_fault_needs_no_database(rf):
    response = server_error(rf.get("/"))
    assert response.status_code == 500
    assert b"That did not work" in response.content


@pytest.mark.parametrize("path", ["/v1", "/v1/evals/", "/v1/completions"])
def test_an_unknown_route_points_to_the_reference(db, client, path):
    response = client.get(path)
    assert response.status_code == 404
    assert "listed at /api" in response.content.decode()
