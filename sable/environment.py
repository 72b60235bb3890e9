"""Where settings come from: the environment first, then SABLE_HOME/.env."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import environ
import platformdirs
from cronsim import CronSim, CronSimError
from django.core.exceptions import ImproperlyConfigured

from sable.errors import InvalidInput
from sable.reading.fields import is_url

T = TypeVar("T")

EVAL_HOME = "eval"
RATE_PERIODS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_RATE_PERIOD = re.compile(r"[smhd]|(sec|second|min|minute|hr|hour|day)s?")
_QUOTED_VALUE = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")\s*#.*|('.*'|".*")""")
_SETTING_LINE = re.compile(r"(export )?[A-Za-z_0-9]+=")
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".svc", ".lan", ".home.arpa")
_ESCAPING = "Percent-encode any / ? # or @ in the password"


def load_home() -> Path:
    home = Path(os.environ.get("SABLE_HOME") or platformdirs.user_data_path("sable")).expanduser().absolute()
    if not os.environ.get("SABLE_SECRET_KEY", "").strip():
        os.environ.pop("SABLE_SECRET_KEY", None)  # an empty one would hide the key that `init` saved
    if (home / ".env").is_file():
        environ.Env.read_env(io.StringIO("\n".join(_setting_lines(home / ".env"))))
    return home


def enter_eval_home() -> None:
    """Before the settings load. Runs with no server are kept apart from any deployment in SABLE_HOME."""
    os.environ.update(SABLE_HOME=str(load_home() / EVAL_HOME), SABLE_SECRET_KEY="")


def _setting_lines(path: Path) -> Iterator[str]:
    """django-environ would skip a line that it cannot read, and log it, secret and all."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError):
        raise InvalidInput.at(str(path), "it must be readable, and saved as UTF-8") from None
    for number, line in enumerate(map(str.strip, lines), start=1):
        if _SETTING_LINE.match(line) and "\0" not in line:
            name, _, value = line.partition("=")
            yield f"{name}={_without_comment(value)}"
        elif line and not line.startswith("#"):
            raise InvalidInput.at(f"{path}, line {number}", "write NAME=value, with no space before the =")


def _without_comment(value: str) -> str:
    """As in a shell, a comment starts after a space or a closing quote. Any other # is part of the value."""
    if quoted := _QUOTED_VALUE.fullmatch(value):
        return quoted[1] or quoted[2]
    return re.split(r"\s+#", value)[0]


def remember(home: Path, name: str, value: str) -> None:
    """Adds a setting to SABLE_HOME/.env, which only its owner can read."""
    path = home / ".env"
    path.touch(mode=0o600)
    path.chmod(0o600)
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{name}={value}\n")
    os.environ[name] = value


def setting(name: str, parse: Callable[[str], T], default: str) -> T:
    try:
        return parse(os.environ.get(name, "").strip() or default)
    except ValueError as error:
        raise InvalidInput.at(name, str(error)) from None


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise ValueError(f"write a whole number from {lowest} to {highest}")
        return int(text)

    return parse


def rate(name: str, default: str) -> tuple[int, int] | None:
    """Requests allowed, and in how many seconds. Unlike other settings, an empty one means none."""
    text = os.environ.get(name, default).strip()
    if not text:
        return None
    count, _, period = text.partition("/")
    if not (count.isdecimal() and _RATE_PERIOD.fullmatch(period)):
        cause = (
            "write a rate such as 600/min, by the second, minute, hour or day, or leave it empty for no limit"
        )
        raise InvalidInput.at(name, cause)
    return int(count), RATE_PERIODS_S[period[0]]


def cron(text: str) -> str:
    try:
        if len(text.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "it never comes"
        raise ValueError(f"not a cron schedule such as '0 2 * * *' ({cause})") from None
    return " ".join(text.split())


def public_url(text: str) -> str:
    if text and not (is_url(text, "http", "https") and re.fullmatch(r"\w+://[^/?#@\s]+/?", text)):
        raise ValueError("write an address with no path, such as https://sable.example.org")
    return text.rstrip("/")


def redis_url(text: str) -> str:
    """Celery and redis-py differ in their spellings and defaults for TLS. Both read the result alike."""
    if text and not is_url(text, "redis", "rediss"):
        raise ValueError(f"write redis://HOST:PORT/0, or leave it unset. {_ESCAPING}")
    parts = urlsplit(text)
    options = dict(parse_qsl(parts.query))
    if parts.scheme != "rediss":
        if any(name.startswith("ssl_") for name in options):
            raise ValueError("write rediss://, with a second s, to use the ssl_ options")
        return text
    demand = options.get("ssl_cert_reqs", "required")
    demand = demand.lower().removeprefix("ssl.").removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise ValueError("write ssl_cert_reqs=CERT_REQUIRED, or CERT_NONE to verify nothing")
    checks_name = options.get("ssl_check_hostname", "").lower() not in ("false", "f", "no", "n", "0")
    options |= {"ssl_cert_reqs": demand, "ssl_check_hostname": str(checks_name and demand != "none").lower()}
    return parts._replace(query=urlencode(options)).geturl()


def database(url: str) -> dict[str, Any]:
    if not url:
        return {}
    with suppress(ValueError):  # its text can quote a part of the password
        if urlsplit(url).scheme in ("postgres", "postgresql", "sqlite"):
            config = dict(environ.Env.db_url_config(url))
            if config["NAME"] or "service" in config.get("OPTIONS", {}):
                return _with_tls(config)
    raise ValueError(f"write postgres://USER:PASSWORD@HOST/NAME, or leave it unset for SQLite. {_ESCAPING}")


def _with_tls(config: dict[str, Any]) -> dict[str, Any]:
    """Left alone, libpq trusts any certificate, and goes on unencrypted if the server says so."""
    options = config.get("OPTIONS", {})
    is_stated = {"sslmode", "service"} & set(options) or {"PGSSLMODE", "PGSERVICE"} & set(os.environ)
    if is_stated or not any(map(_is_far, str(options.get("host") or config.get("HOST") or "").split(","))):
        return config
    from requests.utils import DEFAULT_CA_BUNDLE_PATH  # slow to import; libpq brings no authorities

    has_own = os.environ.get("PGSSLROOTCERT") or (Path.home() / ".postgresql/root.crt").exists()
    roots = {} if has_own else {"sslrootcert": os.environ.get("SSL_CERT_FILE") or DEFAULT_CA_BUNDLE_PATH}
    return config | {"OPTIONS": {"sslmode": "verify-full", **roots, **options}}


def email(url: str) -> dict[str, Any]:
    try:
        config = dict(environ.Env.email_url_config(url))
    except (ValueError, ImproperlyConfigured):
        raise ValueError(f"write smtp+tls://USER:PASSWORD@HOST:587, or leave it unset. {_ESCAPING}") from None
    is_stated = {"EMAIL_USE_TLS", "EMAIL_USE_SSL"} & set(config)
    if not is_stated and config["EMAIL_HOST_PASSWORD"] and _is_far(config["EMAIL_HOST"] or ""):
        config["EMAIL_USE_TLS"] = True
    return config


def _is_far(host: str) -> bool:
    """Whether the way to it may cross the internet. A name with no dot is a neighbour, as in a container."""
    try:
        return ip_address(host.strip("[]")).is_global
    except ValueError:
        return "." in host and not host.startswith("/") and not host.lower().endswith(_PRIVATE_DOMAINS)
