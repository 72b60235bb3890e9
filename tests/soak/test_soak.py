"""The short form of `make soak`."""

import pytest

from tests.soak.run import soak

pytestmark = pytest.mark.services


def damage(findings):
    """In the deployment itself, to show that the checks read it. `test_checks.py` has the finer cases."""
    marker, change = findings.engine.marker, findings.database.query
    change("UPDATE arena_run SET passed = passed - 1 WHERE ending = 'completed'")
    change("UPDATE receipts_balance SET balance_micro_usd = balance_micro_usd + 1")
    change(
        "INSERT INTO receipts_hold (request_id, account_id, amount_micro_usd) "
        "SELECT 'forgotten', min(account_id), 1 FROM receipts_balance"
    )
    change(f"UPDATE receipts_chain SET failure_message = '{marker}'")
    with findings.site.deployment.log.open("a") as log:
        log.write(f"2030-01-01 00:00:00,000 ERROR sable: {marker}\n")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_busy_deployment_is_sound_after_kills_and_restarts_and_damage_would_show(tmp_path, database):
    with soak(tmp_path, database=database, kills=4, seed=1) as findings:
        faults = findings.faults()
        assert not faults, "\n".join([*findings.summary(), *faults])

        damage(findings)

        found = "\n".join(findings.faults())
    for sign in (
        "(pass) scored",
        "and should have",
        "The hold for forgotten is left",
        "sable check_books ended with 1",
        "sable audit ended with 1",
        "output is in the table receipts_chain",
        "output is in the file processes.log",
        "The log has this 1 time(s)",
    ):
        assert sign in found
