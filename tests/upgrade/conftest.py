import subprocess

import pytest

from tests.needs import ROOT, require

RELEASES = ("edb4c09", "bc038af")


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with the source of a released commit."""
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    require(archive.returncode == 0, f"the commit {request.param} in git's history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive.stdout, check=True)
    return folder
