"""What was typed into a form that could not be acted on. Its page shows it again, and does not send it."""

import base64
import json
import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.contrib import messages
from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from sable.accounts.models import KeptForm
from sable.db.encryption import decrypt, encrypt
from sable.forms.once import Result, Sending, did_nothing, fingerprint_of
from sable.forms.stamps import Stamp, stamp_in
from sable.limits import MAX_REQUEST_BYTES

PARAMETER = "kept"
MOST_KEPT = 5  # for each account
MAX_FILE_BYTES = MAX_REQUEST_BYTES // 2
_SECRET = re.compile(r"(old_|new_)?password[12]?|api_key")
_CARRIED_FILES = "packed"  # the field in which a preview holds an upload
_PLUMBING = re.compile(r"^(_|csrf|packed|parts|one-input|post$)|(-rows|_FORMS|-id|_sha256)$")
_KEPT = "sable.kept"


@dataclass(frozen=True, slots=True)
class Kept:
    id: str
    action: str  # the path that it was sent to
    fields: QueryDict = field(repr=False)
    files: MultiValueDict[str, UploadedFile] = field(repr=False)
    left_out: list[str]  # "secrets", and "files" or "everything" if they were too large
    fingerprint: bytes = field(repr=False)  # empty if a secret went into it


def texts_in(fields: QueryDict) -> list[tuple[str, str]]:
    """What a person may want to copy, each text with a label."""
    return [
        (re.sub("[-_]", " ", name), text)
        for name, texts in _without_secrets(fields).items()
        for text in texts
        if text.strip() and not _PLUMBING.search(name)
    ]


def _without_secrets(fields: QueryDict) -> dict[str, list[str]]:
    return {name: values for name, values in fields.lists() if not _SECRET.fullmatch(name)}


def keep(request: HttpRequest, stamp: Stamp) -> str:
    """Returns the address that brings it back, for the stamp's account only."""
    assert stamp.account_id is not None
    kept_id = secrets.token_hex(12)
    content = encrypt(json.dumps(_content_of(request)).encode(), context=f"kept-form {kept_id}")
    KeptForm.objects.create(id=kept_id, account_id=stamp.account_id, sent_at=timezone.now(), content=content)
    KeptForm.objects.keep_newest(stamp.account_id, MOST_KEPT)
    return f"{stamp.page}{'&' if '?' in stamp.page else '?'}{urlencode({PARAMETER: kept_id})}"


def send_back(request: HttpRequest, message: str = "", otherwise: str = "") -> HttpResponse:
    """To the form's page, with what was typed. A post that came from no page goes to `otherwise`."""
    if message:
        messages.error(request, message)
    stamp = stamp_in(request.POST)
    address = keep(request, stamp) if stamp and stamp.account_id else otherwise or request.get_full_path()
    return did_nothing(HttpResponseRedirect(address))


def close(stamp: Stamp, result: Result) -> None:
    """The page that brought it back has been acted on, so neither Back nor a resend may offer it again."""
    for row in KeptForm.objects.filter(pk=stamp.kept_id, account=stamp.account_id):
        if fingerprint := _opened(row).fingerprint:
            Sending(row.account_id, fingerprint).finish(result)
        row.delete()


def look_up(request: HttpRequest) -> None:
    """Takes the parameter out of the query, where views and the links that they build would meet it."""
    if PARAMETER not in request.GET:
        return
    query = request.GET.copy()
    kept_id = query.pop(PARAMETER)[-1]
    request.META["QUERY_STRING"] = query.urlencode()
    request.GET = QueryDict(request.META["QUERY_STRING"])
    rows = KeptForm.objects.filter(account=request.user.pk, sent_at__gt=timezone.now() - KeptForm.LIFETIME)
    if request.method == "GET" and request.user.is_authenticated and (row := rows.filter(pk=kept_id).first()):
        request.META[_KEPT] = _opened(row)


def kept_of(request: HttpRequest) -> Kept | None:
    return request.META.get(_KEPT)


def typed(request: HttpRequest, action: str = "") -> QueryDict | None:
    """What was sent to this page, or was kept on its way to `action`. Only a POST may be saved."""
    if request.method == "POST":
        return None if action else request.POST
    kept = kept_of(request)
    return kept.fields if kept and kept.action == (action or request.path) else None


def bring_back(request: HttpRequest) -> bool:
    """For code that reads `request.POST` and `request.FILES`. False if nothing was sent or kept."""
    if (kept := kept_of(request)) and kept.action == request.path:
        vars(request).update(_post=kept.fields, _files=kept.files)
    return typed(request) is not None


def _content_of(request: HttpRequest) -> dict[str, object]:
    fields = _without_secrets(request.POST)
    left_out = ["secrets"] if any(request.POST[name] for name in request.POST.keys() - fields.keys()) else []
    uploads = [(name, upload) for name, each in request.FILES.lists() for upload in each]
    file_bytes = sum(upload.size or 0 for _, upload in uploads) + len(request.POST.get(_CARRIED_FILES, ""))
    if file_bytes > MAX_FILE_BYTES:
        uploads, fields = [], {name: values for name, values in fields.items() if name != _CARRIED_FILES}
        left_out.append("files")
    if len(json.dumps(fields)) > MAX_REQUEST_BYTES:
        return {"action": "", "fields": {}, "files": [], "left_out": ["everything"], "fingerprint": ""}
    files = [[name, each.name, base64.b64encode(b"".join(each.chunks())).decode()] for name, each in uploads]
    content = {"action": request.path, "fields": fields, "files": files, "left_out": left_out}
    return content | {"fingerprint": "" if "secrets" in left_out else fingerprint_of(request).hex()}


def _opened(row: KeptForm) -> Kept:
    content = json.loads(decrypt(row.content, context=f"kept-form {row.pk}"))
    fields, files = QueryDict(mutable=True), MultiValueDict[str, UploadedFile]()
    for name, values in content["fields"].items():
        fields.setlist(name, values)
    for name, filename, encoded in content["files"]:
        files.appendlist(name, SimpleUploadedFile(filename, base64.b64decode(encoded)))
    return Kept(
        row.pk, content["action"], fields, files, content["left_out"], bytes.fromhex(content["fingerprint"])
    )
