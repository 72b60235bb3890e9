"""A page's forms and links, as a browser with no scripts has them."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass
class Control:
    kind: str  # an input's type, or else its tag
    name: str
    value: str
    is_sent: bool = True
    options: list[str] = field(default_factory=list)


@dataclass
class Button:
    words: str
    name: str | None
    value: str
    action: str


@dataclass
class HtmlForm:
    page: str
    action: str
    posts: bool
    is_refilled_on_back: bool  # by the browser, with the values of an earlier showing
    controls: list[Control] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)

    def __getitem__(self, name):
        return [each.value for each in self.controls if each.name == name and each.is_sent]

    def data(self):
        names = (each.name for each in self.controls if each.is_sent)
        return {name: [re.sub("\r?\n", "\r\n", value) for value in self[name]] for name in names}


def address_of(response):
    query = response.request.get("QUERY_STRING")
    return response.request["PATH_INFO"] + (f"?{query}" if query else "")


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.address, self.forms, self.links = address_of(response), [], []
        self._form, self._open, self._templates = None, None, 0
        self.feed(re.sub("\r\n?", "\n", response.text))

    def handle_starttag(self, tag, attributes):
        given = {name: value or "" for name, value in attributes}
        self._templates += tag == "template"
        if self._templates or "disabled" in given:
            return
        if tag == "a" and "href" in given:
            self.links.append(urljoin(self.address, given["href"]))
        elif tag == "form":
            action = urljoin(self.address, given.get("action", ""))
            is_refilled = given.get("autocomplete") != "off"
            self._form = HtmlForm(self.address, action, given.get("method") == "post", is_refilled)
            self.forms.append(self._form)
        elif self._form and "form" not in given:
            self._add(tag, given)

    def _add(self, tag, given):
        form, kind = self._form, given.get("type", "text" if tag == "input" else tag)
        if kind == "submit" or (tag == "button" and "type" not in given):
            action = urljoin(self.address, given["formaction"]) if "formaction" in given else form.action
            value = given.get("value", "")
            self._open = Button(value if tag == "input" else "", given.get("name"), value, action)
            form.buttons.append(self._open)
            self._open = self._open if tag == "button" else None
        elif tag == "input" and "name" in given:
            is_box = kind in ("checkbox", "radio")
            value = given.get("value", "on" if is_box else "")
            value = value if kind == "hidden" else value.replace("\n", "")
            is_sent = "checked" in given if is_box else kind != "file"
            form.controls.append(Control(kind, given["name"], value, is_sent))
        elif tag in ("textarea", "select"):
            form.controls.append(Control(tag, given["name"], ""))
            self._open = form.controls[-1] if tag == "textarea" else None
        elif tag == "option" and form.controls[-1].kind == "select":
            self._option = given
            self._open = Control(tag, "", "")

    def handle_data(self, data):
        if isinstance(self._open, Button):
            self._open.words += data
        elif self._open:
            self._open.value += data

    def handle_endtag(self, tag):
        self._templates -= tag == "template"
        if tag == "form":
            self._form = None
        elif self._open and tag == "textarea":
            self._open.value = self._open.value.removeprefix("\n")
        elif self._open and tag == "option":
            select, value = self._form.controls[-1], self._option.get("value", self._open.value)
            select.value = value if "selected" in self._option or not select.options else select.value
            select.options.append(value)
        if tag in ("button", "textarea", "option"):
            self._open = None
