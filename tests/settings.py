"""The product's settings, cut off from the developer's own deployment."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(50_000)  # at the default of 700, a tenth of the tests' time goes to collecting garbage

for name in [name for name in os.environ if name.startswith("SABLE_") and not name.startswith("SABLE_TEST_")]:
    del os.environ[name]
_home = tempfile.mkdtemp(prefix="sable-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ.update(
    SABLE_HOME=_home,
    SABLE_SECRET_KEY="for-tests-only-" + "0123456789" * 5,
    SABLE_HOUSE_ACCOUNT="house",
    DATABASE_URL=os.environ.get("SABLE_TEST_DATABASE_URL", ""),
    SABLE_PATIENCE_S="0",  # the tests of patience set their own
    REDIS_URL="",
    EMAIL_URL="",
)

from sable.settings import *  # noqa: E402, F403
from sable.settings import DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}  # threads cannot share one in memory
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_sable_{os.getpid()}"}
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
