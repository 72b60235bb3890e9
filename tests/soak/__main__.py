import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.soak.run import soak

MOST_FAULTS_SHOWN = 40


def main():
    parser = argparse.ArgumentParser(prog="make soak", description="Kill a busy deployment, then check it.")
    parser.add_argument("--kills", type=int, default=200, help="SIGKILLs; SIGTERMs and restarts come on top")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the deployment is stopped too
    folder, started = Path(tempfile.mkdtemp(prefix="sable-soak-")), time.monotonic()

    def say(line):
        print(f"{time.monotonic() - started:4.0f} s  {line}", file=sys.stderr, flush=True)

    say(f"The deployment and its log are in {folder}, which is kept only if the soak fails")
    with soak(folder, **vars(options), say=say) as findings:
        faults = findings.faults()
        print(*findings.summary(), *faults[:MOST_FAULTS_SHOWN], sep="\n")
    say(f"Faults: {len(faults)}")
    if not faults:
        shutil.rmtree(folder)
    return bool(faults)


sys.exit(main())
