import os
from urllib.parse import parse_qsl, urlsplit

import pytest

from sable import environment
from sable.errors import InvalidInput


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SABLE_HOME", str(tmp_path))
    yield tmp_path / ".env"
    os.environ.pop("ENGINE_KEY", None)


def test_the_env_file_may_have_comments_indents_quotes_and_windows_line_ends(env_file):
    env_file.write_bytes(b"\xef\xbb\xbf# keys\r\n \r\n  # ours\r\n  export ENGINE_KEY='a b' \r\n")
    environment.load_home()
    assert os.environ["ENGINE_KEY"] == "a b"


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"# keys\nENGINE_KEY = s3cret", "line 2"),
        (b"s3cret", "line 1"),
        (b"ENGINE_KEY=s3cret\0", "line 1"),
        ("ENGINE_KEY=s3cret".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_env_file_is_refused_without_quoting_it(env_file, caplog, content, named):
    env_file.write_bytes(content)
    with pytest.raises(InvalidInput, match=named) as refused:
        environment.load_home()
    assert "s3cret" not in refused.value.message + caplog.text


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (environment.database, "postgres://ada:s3cret/x@db.test/sable"),
        (environment.database, "postgres://ada:s3cret@db.test"),
        (environment.redis_url, "cache.test:6379"),
        (environment.redis_url, "redis://:s3cret#x@cache.test"),
        (environment.redis_url, "redis://:s3cret@cache.test?ssl_cert_reqs=CERT_REQUIRED"),
        (environment.redis_url, "rediss://:s3cret@cache.test?ssl_cert_reqs=yes"),
        (environment.email, "mail.test"),
        (environment.email, "smtp://ada:s3cret/x@mail.test"),
        (environment.public_url, "https://sable.test:port"),
        (environment.public_url, "https://sable.test?page=1"),
        (environment.public_url, "https://ada:s3cret@sable.test"),
    ],
)
def test_a_wrong_address_is_refused_by_name_without_its_password(parse, text):
    with pytest.raises(InvalidInput, match=r"^AN_ADDRESS: write ") as refused:
        environment.setting("AN_ADDRESS", parse, text)
    assert "s3cret" not in refused.value.message


def test_right_addresses_are_taken():
    assert environment.database("postgres://ada:a%2Fb@db.test/sable")["PASSWORD"] == "a/b"
    assert environment.database("postgres:///sable?host=/run/postgresql")["NAME"] == "sable"
    assert environment.redis_url("rediss://:a%2Fb@cache.test:6380/0")
    assert environment.email("smtp+tls://ada:pw@mail.test:587")["EMAIL_USE_TLS"]
    assert environment.public_url("http://[::1]:8000/") == "http://[::1]:8000"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("value # note", "value"),
        ("value\t# it's a # note", "value"),
        ("a#b", "a#b"),
        ("#b", "#b"),
        (" # none yet", ""),
        ("'a # b'", "a # b"),
        ("'a # b' # note", "a # b"),
        ('"a # b"# say "hi"', "a # b"),
        ("0 2 * * * # nightly", "0 2 * * *"),
    ],
)
def test_a_comment_after_a_value_is_not_part_of_it(env_file, written, value):
    env_file.write_text(f"ENGINE_KEY={written}\n")
    environment.load_home()
    assert os.environ["ENGINE_KEY"] == value


@pytest.mark.parametrize(
    ("text", "period_s"),
    [("600/m", 60), ("600/minute", 60), ("600/sec", 1), ("600/hours", 3600), ("600/day", 86400)],
)
def test_a_rate_with_a_known_period_is_read_in_silence(caplog, text, period_s):
    assert (environment.rate("A_RATE", text), caplog.text) == ((600, period_s), "")


@pytest.mark.parametrize("text", ["600/month", "600/ms", "600/decade", "600/", "600"])
def test_a_rate_for_another_period_is_refused(text):
    with pytest.raises(InvalidInput, match="second, minute, hour or day"):
        environment.rate("A_RATE", text)


@pytest.mark.parametrize(
    ("options", "verifies", "checks_name"),
    [
        ("", "required", "true"),
        ("?socket_timeout=5&ssl_cert_reqs=", "required", "true"),
        ("?ssl_cert_reqs=CERT_REQUIRED", "required", "true"),
        ("?ssl_cert_reqs=required&ssl_check_hostname=False", "required", "false"),
        ("?ssl_ca_certs=/ca.pem", "required", "true"),
        ("?ssl_cert_reqs=CERT_NONE", "none", "false"),
    ],
)
def test_tls_options_are_spelled_as_both_redis_clients_read_them(options, verifies, checks_name):
    read = dict(parse_qsl(urlsplit(environment.redis_url(f"rediss://cache.test/0{options}")).query))
    assert (read["ssl_cert_reqs"], read["ssl_check_hostname"]) == (verifies, checks_name)


@pytest.mark.parametrize(
    "host", ["far.test", "db", "10.0.0.7", "127.0.0.1", "[::1]", "db.prod.svc.cluster.local"]
)
def test_a_password_leaves_the_private_network_only_over_verified_tls(host):
    options = environment.database(f"postgres://ada:pw@{host}/sable").get("OPTIONS", {})
    mail = environment.email(f"smtp://ada:pw@{host}:587")
    expected = ("verify-full", True) if host == "far.test" else (None, None)
    assert (options.get("sslmode"), mail.get("EMAIL_USE_TLS")) == expected


def test_an_address_may_choose_its_own_tls():
    assert environment.database("postgres://far.test/s?sslmode=require")["OPTIONS"] == {"sslmode": "require"}
    assert not environment.email("smtp://ada:pw@far.test?EMAIL_USE_TLS=0")["EMAIL_USE_TLS"]
    assert "EMAIL_USE_TLS" not in environment.email("smtp+ssl://ada:pw@far.test:465")
