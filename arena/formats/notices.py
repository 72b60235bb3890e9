"""Warns before the first log entry of a version, since from then on older auditors cannot pass the site."""

from arena.models import Policy, Run


def first_use_notice(version: int) -> str | None:
    if version == 1 or _is_logged(version):
        return None
    return (
        f"This is the site's first use of format version {version}, and the log keeps it for good. From then "
        "on, the auditor of release 0.1.0 reports findings here, so readers must upgrade to audit the site."
    )


def _is_logged(version: int) -> bool:
    policy, contract = (f'{{"type":"sable.{kind}","v":{version},' for kind in ("policy", "contract"))
    return (
        Policy.objects.filter(text__startswith=policy).exists()
        or Run.objects.filter(contract__startswith=contract).exists()
    )
