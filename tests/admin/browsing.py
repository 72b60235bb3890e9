"""A test client that sends a page's form back the way a browser would."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from tests.html_forms import Page


def _values_on(page):
    assert page.status_code in (200, 409)
    return [form for form in Page(page).forms if form.posts][-1].data()  # the first is for signing out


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
