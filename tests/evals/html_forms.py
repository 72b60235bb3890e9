"""Fills in and posts the editor's form as a browser with no scripts would."""

from tests.html_forms import Page


class Form:
    """The form that has the editor's rows."""

    def __init__(self, client, response):
        self.client, self.path, self.response = client, response.request["PATH_INFO"], response
        [self._form] = (
            form for form in Page(response).forms if any(button.name == "edit" for button in form.buttons)
        )

    @classmethod
    def at(cls, client, path):
        return cls(client, client.get(path))

    def __getitem__(self, name):
        return self._form[name]

    def fill(self, values):
        """Each value goes to the last field of its name."""
        for name, value in values.items():
            [*_, control] = (each for each in self._form.controls if each.name == name and each.is_sent)
            control.value = value
        return self

    def post(self, **extra):
        return self.client.post(self.path, self._form.data() | extra)

    def press(self, edit):
        assert f'name="edit" value="{edit}"' in self.response.text
        response = self.post(edit=edit)
        assert response.status_code == 200
        return Form(self.client, response)
