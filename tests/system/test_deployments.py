"""Sable behind a real PgBouncer, and with a real Redis that speaks TLS or hangs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.certificates import certify
from tests.deployment import Deployment, eventually
from tests.evals.runs import portal_path
from tests.factories import sums
from tests.receipts.chatting import MESSAGES
from tests.servers import PgBouncer, PostgreSQL, Redis
from tests.system.users import User

pytestmark = pytest.mark.services

COUNTS_ALONE = "each process counts its own rate limits"
CHAT = {"model": "adder", "messages": MESSAGES, "max_tokens": 9}


def test_everything_works_behind_pgbouncer_in_transaction_mode(tmp_path, loopback):
    with (
        PostgreSQL(durable=False) as database,
        PgBouncer(database) as bouncer,
        Deployment(tmp_path, DATABASE_URL=bouncer.url) as deployment,
    ):
        deployment.set_up(loopback.url)
        published = {"slug": "sums", "roster": ["adder"], "tasks": sums(20)}
        deployment.sable("load_suite", deployment.write("suite.json", published))
        deployment.sable("arena_pass")
        user = User(deployment, "ada")
        deployment.serve()
        suite, cookies = user.create(20), user.sign_in()
        run_id = user.closed(user.queue(suite))["run_id"]
        public_id = deployment.get("/v1/arena/runs").json()["data"][0]["run_id"]
        own = [
            "suite.json",
            "history.csv",
            "history.json",
            f"runs/{run_id}/results.csv",
            f"runs/{run_id}/results.json",
        ]
        paths = [f"{portal_path(suite)}/{name}" for name in own]
        paths += [f"/arena/runs/{public_id}", f"/v1/arena/runs/{public_id}/bundle"]
        alone = [deployment.get(path, cookies=cookies) for path in paths]
        assert {answer.status_code for answer in alone} == {200}
        assert len(alone[3].text.splitlines()) == 21

        def export(path):
            user.send("POST", "/v1/chat/completions", CHAT)
            answer = deployment.get(path, cookies=cookies)
            return answer.status_code, len(answer.content)

        with ThreadPoolExecutor(12) as pool:
            assert list(pool.map(export, paths * 9)) == [(200, len(each.content)) for each in alone] * 9
        deployment.sable("check_books")
        deployment.sable("audit", deployment.url)
        assert "Traceback" not in deployment.log.read_text()


@pytest.mark.parametrize("options", ["", "?ssl_cert_reqs=CERT_NONE"], ids=["bare", "unverified"])
def test_jobs_and_rate_limits_both_work_over_tls(deployment, loopback, tmp_path, options):
    deployment.set_up(loopback.url)
    user = User(deployment, "ada")
    trusted = {} if options else {"SSL_CERT_FILE": str(tmp_path / "tls/ca.pem")}
    with Redis(certify(tmp_path / "tls")) as redis:
        deployment.serve(
            REDIS_URL=redis.url + options, SABLE_PUBLIC_RATE="3/day", SABLE_LEASE_S="3600", **trusted
        )
        assert user.closed(user.queue(user.create(3)))["passed"] == 3
        assert [deployment.get("/v1/models").status_code for _ in range(4)] == [200, 200, 200, 429]
        assert redis.client().keys("rate:address:*")
        log = deployment.log.read_text()
    assert COUNTS_ALONE not in log


@pytest.mark.parametrize(("name", "authority"), [("IP:127.0.0.1", "other"), ("DNS:other.invalid", "tls")])
def test_nothing_is_sent_to_a_redis_whose_certificate_is_wrong(
    deployment, loopback, tmp_path, name, authority
):
    deployment.set_up(loopback.url)
    user = User(deployment, "ada")
    certify(tmp_path / "other")
    with Redis(certify(tmp_path / "tls", name)) as redis:
        env = {"REDIS_URL": redis.url, "SSL_CERT_FILE": str(tmp_path / authority / "ca.pem")}
        env["CELERY_BROKER_URL"] = redis.url  # another project's, which Celery would take unverified
        deployment.serve("--processes", "1", SABLE_PUBLIC_RATE="1/day", **env)
        eventually(lambda: "consumer: Cannot connect" in deployment.log.read_text())
        user.queue(user.create(1))
        assert [deployment.get("/v1/models").status_code for _ in range(2)] == [200, 429]
        assert redis.client().keys() == []
    log = deployment.log.read_text()
    assert f"{COUNTS_ALONE} (ConnectionError, SSLCertVerificationError)" in log
    assert "Could not queue a job" in log


def test_a_database_beyond_the_private_network_must_prove_its_name(tmp_path):
    authority = certify(tmp_path / "tls", "DNS:db.test") / "ca.pem"
    with PostgreSQL(durable=False, certificates=authority.parent) as database:

        def check(host, options="", **env):
            url = f"{database.url.replace('127.0.0.1', host)}?hostaddr=127.0.0.1{options}"
            return Deployment(tmp_path, DATABASE_URL=url).sable("check_books", code=None, **env).stderr

        assert "sslrootcert" in check("db.test")
        assert "sslrootcert" in check("other.test", SSL_CERT_FILE=str(authority))
        assert "Run `sable init`" in check("db.test", f"&sslrootcert={authority}")


def test_requests_are_answered_while_redis_hangs_and_queued_work_is_done_afterwards(deployment, loopback):
    deployment.set_up(loopback.url)
    user = User(deployment, "ada")
    with Redis() as redis:
        deployment.serve(REDIS_URL=redis.url, SABLE_LEASE_S="4")
        suite = user.create(3)
        user.closed(user.queue(suite))
        with redis.hanging():
            assert deployment.get("/").ok
            assert user.send("POST", "/v1/chat/completions", CHAT)["choices"]
            assert user.send("POST", f"{suite}/run", {})["passed"] == 3
            queued = user.queue(suite)
            eventually(lambda: COUNTS_ALONE in deployment.log.read_text())
        assert user.closed(queued)["passed"] == 3
