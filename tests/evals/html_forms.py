"""Fills in and posts a page's form as a browser with no scripts would."""

import re
from html.parser import HTMLParser


class Form(HTMLParser):
    """The form that has the editor's rows. `fields` are its names and values, in order."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.path, self.response = client, response.request["PATH_INFO"], response
        self.fields, self._open, self._templates = [], None, 0
        [html] = (
            form for form in re.findall(r"<form.*?</form>", response.text, re.S) if "row-editor" in form
        )
        self.feed(html.replace("\r\n", "\n").replace("\r", "\n"))

    @classmethod
    def at(cls, client, path):
        return cls(client, client.get(path))

    def __getitem__(self, name):
        return [value for field, value in self.fields if field == name]

    def fill(self, values):
        """Each value goes to the last field of its name."""
        for name, value in values.items():
            [*_, field] = (field for field in self.fields if field[0] == name)
            field[1] = value
        return self

    def post(self, **extra):
        data = {name: [re.sub("\r?\n", "\r\n", value) for value in self[name]] for name, _ in self.fields}
        return self.client.post(self.path, data | extra)

    def press(self, edit):
        assert f'name="edit" value="{edit}"' in self.response.text
        response = self.post(edit=edit)
        assert response.status_code == 200
        return Form(self.client, response)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._templates += tag == "template"
        if self._templates:
            return
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            value = given.get("value", "on" if "checked" in given else "")
            self.fields.append([given["name"], value.replace("\n", "")])
        elif tag in ("textarea", "select"):
            self._open = tag
            self.fields.append([given["name"], "" if tag == "textarea" else None])
        elif tag == "option" and self._open and ("selected" in given or self.fields[-1][1] is None):
            self.fields[-1][1] = given.get("value", "")
            self._open = "select" if "value" in given else "option"

    def handle_data(self, data):
        if self._open in ("textarea", "option"):
            self.fields[-1][1] += data

    def handle_endtag(self, tag):
        self._templates -= tag == "template"
        if tag == self._open == "textarea":
            self.fields[-1][1] = self.fields[-1][1].removeprefix("\n")
        if tag == self._open:
            self._open = "select" if tag == "option" else None
