"""The floor: `python -m tests.benchmarks.bare URL COUNT THREADS` calls with `requests` and keeps nothing."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import requests

from tests.benchmarks import workload

_thread = threading.local()


def _open_session():
    _thread.session = requests.Session()
    _thread.session.trust_env = False  # reading proxies from the environment for each call would flatter us


def _is_right(number):
    reply = _thread.session.post(f"{sys.argv[1]}/chat/completions", json=workload.chat_body(number))
    return str(number + 1) in reply.json()["choices"][0]["message"]["content"]


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[3]), initializer=_open_session) as pool:
        print(sum(pool.map(_is_right, range(int(sys.argv[2])))))
