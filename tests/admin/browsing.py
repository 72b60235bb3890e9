"""A test client that sends a page's form back the way a browser would."""

import re
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.textarea, self.select = {}, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, kind = attrs.get("name"), attrs.get("type")
        if "disabled" in attrs or kind in ("submit", "file"):
            return
        if tag == "input" and name and (kind not in ("checkbox", "radio") or "checked" in attrs):
            self.values.setdefault(name, []).append(attrs.get("value", "on" if kind == "checkbox" else ""))
        elif tag == "textarea":
            self.textarea = name
        elif tag == "select":
            self.select = name
        elif tag == "option" and "selected" in attrs:
            self.values[self.select] = [attrs["value"]]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea] = [re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))]
            self.textarea = None


def _values_on(page):
    assert page.status_code == 200
    controls = _Controls()
    controls.feed(page.text)
    return controls.values


class Visitor(Client):
    def __init__(self, account):
        super().__init__()
        self.account = account
        self.force_login(account)

    def form(self, path):
        return _values_on(self.get(path))

    def submit(self, path, changes=None, **more):
        return self.post(path, self.form(path) | (changes or {}) | more, follow=True)

    def send_again(self, page, **changes):
        """Submits a form that came back, with a preview or with faults."""
        return self.post(page.request["PATH_INFO"], _values_on(page) | changes, follow=True)


def upload(name, text):
    return SimpleUploadedFile(name, text.encode())


def errors(response):
    """The faults beside each field; none if the form was accepted."""
    if response.redirect_chain:
        return {}
    form = response.context["adminform"].form if "adminform" in response.context else response.context["form"]
    return {name: " ".join(causes) for name, causes in form.errors.items()}
