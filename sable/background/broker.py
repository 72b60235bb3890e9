"""Kombu's folder transport, mended: as it comes, a worker can take a half-written message and die."""

import uuid
from pathlib import Path
from queue import Empty
from time import monotonic
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class WholeMessages(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **options: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out) / f"{round(monotonic() * 1000)}_{uuid.uuid4()}.part"
        draft.write_text(dumps(payload), encoding="utf-8")
        draft.rename(draft.with_suffix(f".{queue}.msg"))

    def _get(self, queue: str) -> Any:  # type: ignore[override]
        try:
            return super()._get(queue)
        except ValueError:
            raise Empty from None  # cut short by a power failure; the sweep requeues what it stood for


class FolderTransport(filesystem.Transport):
    Channel = WholeMessages
