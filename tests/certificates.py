import shutil
import subprocess

from tests.needs import require


def certify(folder, alt_name="IP:127.0.0.1"):
    """Writes an authority, ca.pem, and the server.pem and server.key that it vouches for."""
    folder.mkdir(exist_ok=True)
    _issue(folder, "ca", "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", f"subjectAltName={alt_name}", "-addext", "basicConstraints=critical,CA:FALSE"]
    _issue(folder, "server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    return folder


def _issue(folder, name, *options):
    openssl = require(shutil.which("openssl"), "OpenSSL")
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
    command = [openssl, "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
