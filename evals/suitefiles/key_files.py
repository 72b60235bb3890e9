"""Files that usually hold keys. A suite may come from a stranger, and what it reads is sent to a model."""

import re
from pathlib import PurePath

from sable.reading.faults import quoted

_SECRETS = re.compile(
    r"\.env([._-].*)?|.*\.(env|pem|key)|id_(rsa|ecdsa|ed25519)|gha-creds-.*|\.dev\.vars"
    r"|\.(envrc|git|git-credentials|ssh|aws|azure|kube|docker|gnupg|netrc|npmrc|pypirc|pgpass|sable)",
    re.IGNORECASE,
)


def why_never_read(name: str, within_folder: PurePath) -> str | None:
    """`within_folder` is where `name` leads below the suite's folder, with its links followed."""
    if any(map(_SECRETS.fullmatch, within_folder.parts)):
        return f"{quoted(name)} may hold keys, so it is never read; use a file of another name"
    return None
