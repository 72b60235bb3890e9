import requests

from tests.deployment import eventually
from tests.evals.runs import ASYNC, suite_body


class User:
    """A funded account of a real deployment."""

    def __init__(self, deployment, name):
        made = deployment.json("account", name, "--credit-usd", "10", "--session", "--password")
        self._deployment, self._form = deployment, {"username": name, "password": made["password"]}
        self.headers = {"authorization": f"Bearer {made['session_token']}"}

    def request(self, method, path, document=None, headers=(), **options):
        headers, url = self.headers | dict(headers), self._deployment.url + path
        return requests.request(method, url, json=document, headers=headers, timeout=120, **options)

    def send(self, method, path, document=None, headers=()):
        response = self.request(method, path, document, headers)
        assert response.ok, response.text
        return response.json()

    def create(self, cases, **rest):
        return "/v1/evals/" + self.send("POST", "/v1/evals", suite_body(cases, **rest))["id"]

    def queue(self, suite):
        return self.send("POST", f"{suite}/run", {}, ASYNC)["run_id"]

    def closed(self, run_id):
        def once_closed():
            run = self.send("GET", f"/v1/evals/runs/{run_id}")
            return run["status"] in ("completed", "failed") and run

        return eventually(once_closed)

    def sign_in(self):
        """Gives the portal's cookies."""
        url = self._deployment.url + "/portal/sign-in"
        with requests.Session() as browser:
            token = browser.get(url, timeout=60).cookies["csrftoken"]
            landed = browser.post(url, self._form | {"csrfmiddlewaretoken": token}, timeout=60)
        assert (landed.status_code, landed.url) == (200, self._deployment.url + "/portal/evals")
        return browser.cookies
