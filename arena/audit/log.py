"""Checks 1 to 3: the checkpoint, the log beneath it, and the keys that it names."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from arena.audit import sources
from arena.audit.history import History
from arena.audit.report import Breach, Check, Report
from arena.audit.shapes import MIB, Document, expect, require, show, text
from arena.audit.sources import Source
from receipts.log import merkle, note
from sable.canonical import from_base64url, sha256_hex
from sable.errors import SableError, Unreachable

MAX_ENTRIES = 2_000_000
MAX_LOG_BYTES = 1024 * MIB


@dataclass(frozen=True, slots=True)
class Trust:
    """All that the auditor takes on faith. With no key, it takes the one that the source names."""

    log_key: str | None = None
    checkpoint: note.Checkpoint | None = None  # seen earlier, under `log_key`


class Log:
    """The whole log is hashed as it is replayed, so no proof of the server's is needed."""

    def __init__(self, source: Source, trust: Trust, report: Report) -> None:
        self.history = History(report, whole=source.excerpt is None)
        self.size = 0
        self.extends_remembered = True  # False if a bundle holds too little of the log to tell
        self._source, self._trust, self._report = source, trust, report
        self._tree = merkle.Frontier()
        self._bytes = 0
        self._pubkey: Document = {}
        self._unsigned: list[Any] = []  # entries that were served beyond the checkpoint

    def begin(self) -> bool:
        """False if nothing can be built on this log."""
        with self._report.checking(Check.CHECKPOINT):
            if (signed := self._source.fetch(sources.CHECKPOINT, MIB)) is None:
                raise Unreachable(f"There is no Sable log here: {sources.CHECKPOINT} is not served.")
            self._pubkey = self._source.document(sources.PUBKEY)
            served = self._pubkey.get("log_key")
            require(served, text, "The log key")
            self._report.log_key = self._trust.log_key or served
            if served != self._report.log_key:
                raise Breach("log_key_changed", f"The log key is {show(served)}, not the pinned one.")
            return self._advance(signed)
        return False

    def catch_up(self) -> bool:
        if self._source.excerpt:
            return True
        self._report.checkpoint = None
        with self._report.checking(Check.CHECKPOINT):
            return self._advance(self._source.read(sources.CHECKPOINT, MIB))
        return False

    def check_served_keys(self, log_size_before: int) -> None:
        """The route was read between two checkpoints, so it may show any state between them."""
        keys = self.history.keys
        logged = [{"key_id": key_id, "public_key": key.public_key} for key_id, key in keys.items()]
        served = self._pubkey.get("keys")
        if type(served) is not list or not served:
            raise Breach("keys_mismatch", f"{sources.PUBKEY} has no receipt key.")
        # A key that a newer entry added may be of another kind, so nothing can be said of it.
        unread = self.history.unread.first_named_at.keys() - keys.keys()
        known = [key for key in served if _id_of(key) not in unread]
        if self._source.excerpt:
            newest_first = [_under_its_own_id(key) for key in known]  # a later one is not in the excerpt
            if not logged or {key.public_key for key in keys.values()} - {
                key["public_key"] for key in newest_first
            }:
                raise Breach(
                    "keys_mismatch", f"{sources.PUBKEY} and the log do not have the same receipt keys."
                )
        else:
            due = sum(key.index < log_size_before for key in keys.values())
            newest_first = logged[: max(due, len(known))][::-1]
        expect({"keys": known}, {"keys": newest_first}, "keys_mismatch", sources.PUBKEY)
        if _id_of(served[0]) in unread:
            expect(self._pubkey, {"key_id": _id_of(served[0])}, "keys_mismatch", sources.PUBKEY)
        else:
            expect(self._pubkey, {"scheme": "ed25519", **newest_first[0]}, "keys_mismatch", sources.PUBKEY)

    def _advance(self, signed: bytes) -> bool:
        try:
            checkpoint = note.open_checkpoint(signed.decode(), self._report.log_key or "")
        except ValueError as error:
            raise Breach("bad_checkpoint", f"The checkpoint is refused: {str(error)[:200]}.") from None
        with self._report.checking(Check.LOG):
            if self._source.excerpt:
                self._read_excerpt(self._source.excerpt, checkpoint)
            else:
                self._read_entries(checkpoint)
            self.size = checkpoint.size
            sound = all(finding.check > Check.LOG for finding in self._report.findings)
            self.extends_remembered = self._extends_remembered(checkpoint)
            if self.extends_remembered and sound:
                self._report.checkpoint = signed.decode()
            return True
        return False

    def _read_entries(self, checkpoint: note.Checkpoint) -> None:
        tree, remembered = self._tree, self._trust.checkpoint
        if checkpoint.size < tree.size:
            raise Breach(
                "history_rewritten", f"The log shrank from {tree.size} to {checkpoint.size} entries."
            )
        if checkpoint.size > MAX_ENTRIES:
            raise _too_large()
        unsigned = dict(enumerate(self._unsigned, tree.size))
        for leaf in self._leaves(checkpoint.size - tree.size):
            require(leaf, text, f"Log entry {tree.size}")
            self._bytes += len(leaf)
            if self._bytes > MAX_LOG_BYTES:
                raise _too_large()
            if unsigned.get(tree.size) == leaf:
                del unsigned[tree.size]
            self.history.add(tree.size, leaf)
            tree.append(merkle.leaf_hash(leaf))
            if remembered and remembered.size == tree.size and remembered.root != tree.root():
                message = f"The first {tree.size} entries are not those of the remembered checkpoint."
                raise Breach("history_rewritten", message)
        self._report.counts["log_entries"] = tree.size
        if (tree.size, tree.root()) != (checkpoint.size, checkpoint.root):
            if self.size:
                raise Breach("history_rewritten", "The log changed its past during the audit.")
            raise Breach("log_mismatch", "The entries do not hash to the checkpoint's root.")
        if unsigned:
            raise Breach(
                "log_mismatch", f"Entry {min(unsigned)} was served, and the next checkpoint lacks it."
            )

    def _leaves(self, due: int) -> Iterator[Any]:
        """The rest of the last page is kept, since the next checkpoint must cover it."""
        pages = self._source.pages(sources.ENTRIES, self._tree.size)
        while due > 0 and (page := next(pages, None)):
            yield from page[:due]
            self._unsigned, due = page[due:], due - len(page)

    def _read_excerpt(self, excerpt: list[Document], checkpoint: note.Checkpoint) -> None:
        last = -1
        for item in excerpt:
            index, leaf = item["index"], merkle.leaf_hash(item["entry"])
            try:
                proof = [b64decode(node, validate=True) for node in item["proof"]]
                included = merkle.verify_inclusion(leaf, index, checkpoint.size, proof, checkpoint.root)
            except ValueError:
                included = False
            if index <= last or not included:
                raise Breach("log_mismatch", f"Entry {index} is out of order, or its inclusion proof fails.")
            self.history.add(last := index, item["entry"])
        self._report.counts["log_entries"] = len(excerpt)

    def _extends_remembered(self, checkpoint: note.Checkpoint) -> bool:
        remembered = self._trust.checkpoint
        if remembered is None or remembered == checkpoint or remembered.size <= self._tree.size:
            return True
        if self._source.live or remembered.size == checkpoint.size:
            message = (
                f"The log of {checkpoint.size} entries does not extend the remembered {remembered.size}."
            )
            raise Breach("history_rewritten", message)
        return False


def _id_of(key: Any) -> str:
    key_id = key.get("key_id") if type(key) is dict else None
    return key_id if type(key_id) is str else ""


def _under_its_own_id(key: Any) -> Document:
    try:
        return {"key_id": sha256_hex(from_base64url(key["public_key"]))[:16], "public_key": key["public_key"]}
    except (ValueError, TypeError, KeyError):
        raise Breach("keys_mismatch", f"{sources.PUBKEY} lists {show(key)}, which is no key.") from None


def _too_large() -> SableError:
    limits = f"{MAX_ENTRIES:,} entries or {MAX_LOG_BYTES // MIB} MiB"
    return SableError("log_too_large", f"The log is past this auditor's limit of {limits}.")
