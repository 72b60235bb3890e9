import re
from html import unescape

from django.utils.html import strip_tags


def words(response):
    """What a person reads on a page, less the signed and logged texts that it quotes."""
    assert response.status_code == 200
    html = re.sub(r"<pre\b.*?</pre>", "", response.text, flags=re.DOTALL)
    return " ".join(unescape(strip_tags(html.replace("<", " <"))).split())


def link(response, label):
    """The address of the first link whose words begin with `label`."""
    return unescape(re.search(rf'href="([^"]*)"[^>]*>{re.escape(label)}', response.text)[1])
