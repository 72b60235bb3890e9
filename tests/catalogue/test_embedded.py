import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event, Thread

import platformdirs
import pytest

from catalogue.upstream import embedded
from catalogue.upstream.embedded import store
from catalogue.upstream.embedded.chat_format import DEFAULT_SYSTEM, prompt_tokens, token_bytes
from catalogue.upstream.embedded.engine import Reply
from sable.errors import CallFailed, ErrorClass, SableError

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SUM = "What is 17 + 25? Answer with the number only."


def ask(folder, prompt=SUM, *, repo=SMALL, within_s=300, **options):
    options = {"max_tokens": 24, "temperature": 0, "deadline": time.monotonic() + within_s} | options
    return embedded.generate(repo, folder, [("user", prompt)], **options)


def failure_of(*args, **options):
    with pytest.raises(CallFailed) as caught:
        ask(*args, **options)
    return caught.value.error_class


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def deltas_of(tokens, stop=()):
    deltas = []
    reply = Reply(stop, deltas.append)
    for token in tokens:
        if not reply.stopped:
            reply.add_token(token)
    reply.finish()
    assert "".join(deltas) == reply.text
    return deltas


@pytest.fixture
def conversions(monkeypatch):
    """Stands in for the download and the conversion, and lists the folders converted."""
    converted = []

    def convert(source, draft):
        converted.append(source)
        (draft / "model.bin").write_bytes(b"weights")

    monkeypatch.setattr(store, "_download", lambda repo, source: source.mkdir(exist_ok=True))
    monkeypatch.setattr(store, "_convert", convert)
    return converted


@pytest.fixture
def refusing_hub():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def real_models():
    folder = platformdirs.user_cache_path("sable") / "models"
    if not (os.environ.get("CI") or embedded.is_prepared(SMALL, folder)):
        pytest.skip("the small model is not prepared; set CI=1 to download it")
    embedded.prepare(SMALL, folder)
    return folder


def test_importing_the_engine_loads_no_heavy_library():
    loaded = run_python("import sys, catalogue.upstream.embedded; print(*sys.modules)").stdout.split()
    assert "catalogue.upstream.embedded" in loaded
    assert not {"numpy", "ctranslate2", "tokenizers", "huggingface_hub"} & set(loaded)


@pytest.mark.parametrize(("given", "used"), [([], DEFAULT_SYSTEM), ([("system", "Be brief.")], "Be brief.")])
def test_a_prompt_has_the_default_system_message_unless_it_brings_one(given, used):
    assert "".join(prompt_tokens([*given, ("user", "Hi")], list)) == (
        f"<|im_start|>system\n{used}<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    )


def test_a_token_spells_its_bytes():
    assert token_bytes("ĠcafÃ©Ċ") == " café\n".encode()


def test_a_character_split_between_tokens_arrives_whole():
    assert deltas_of([b"a\xe2", b"\x82", b"\xacb", b"\xe2"]) == ["a", "€b"]


def test_what_may_begin_a_stop_sequence_is_held_back_until_that_is_known():
    assert deltas_of([b"aE", b"N", b"d", b"EN", b"Dx"], stop=["END", ""]) == ["a", "ENd"]
    assert deltas_of([b"aE", b"N"], stop=["END"]) == ["a", "EN"]


def test_a_reply_ends_before_its_stop_sequence_however_the_bytes_are_split():
    chance = random.Random(1)
    for _ in range(500):
        text, stop = ("".join(chance.choices("aé😀", k=length)) for length in (12, 3))
        raw = text.encode()
        cuts = sorted(chance.sample(range(len(raw)), 6))
        tokens = [raw[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join(deltas_of(tokens, [stop])) == text.partition(stop)[0]


def test_a_generation_keeps_its_text_out_of_its_repr():
    assert "secret" not in repr(embedded.Generation("secret", 1, 1, "stop"))


def test_an_unknown_model_is_refused_with_the_choices(tmp_path):
    assert not embedded.is_prepared("some/other", tmp_path)
    assert failure_of(tmp_path, repo="some/other") is ErrorClass.UPSTREAM_REJECTED
    with pytest.raises(SableError, match=SMALL) as caught:
        embedded.prepare("some/other", tmp_path)
    assert caught.value.code == "model_unavailable"


@pytest.mark.parametrize("option", [{"max_tokens": 0}, {"temperature": float("nan")}, {"top_p": 1.5}])
def test_impossible_sampling_is_rejected(tmp_path, option):
    assert failure_of(tmp_path, **option) is ErrorClass.UPSTREAM_REJECTED


def test_many_callers_convert_a_model_once_and_report_on_standard_error(tmp_path, conversions, capsys):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: embedded.prepare(SMALL, tmp_path), range(8)))
    assert embedded.is_prepared(SMALL, tmp_path)
    assert len(conversions) == 1
    assert not conversions[0].exists()
    output = capsys.readouterr()
    assert (output.out, output.err.count("Downloading")) == ("", 1)


def test_an_interrupted_conversion_does_not_count_and_can_be_repeated(tmp_path, conversions, monkeypatch):
    def interrupt(source, draft):
        (draft / "model.bin").write_bytes(b"wei")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(store, "_convert", interrupt)
        with pytest.raises(KeyboardInterrupt):
            embedded.prepare(SMALL, tmp_path)
    assert not embedded.is_prepared(SMALL, tmp_path)
    embedded.prepare(SMALL, tmp_path)
    assert (store.model_path(SMALL, tmp_path) / "model.bin").read_bytes() == b"weights"


def test_a_damaged_download_is_removed(tmp_path, monkeypatch):
    def download(repo, source):
        source.mkdir()
        (source / "config.json").write_text("<html>")

    monkeypatch.setattr(store, "_download", download)
    with pytest.raises(SableError, match="damaged"):
        embedded.prepare(SMALL, tmp_path)
    assert not list(tmp_path.rglob("config.json"))


def test_a_failed_download_says_why_and_what_to_do(tmp_path, refusing_hub):
    result = run_python(
        "import pathlib; from catalogue.upstream.embedded import prepare; "
        f"prepare({SMALL!r}, pathlib.Path({str(tmp_path)!r}))",
        HF_ENDPOINT=refusing_hub,
        HF_HOME=str(tmp_path / "hub"),
        HF_HUB_OFFLINE="0",
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )
    assert f"SableError: Could not download {SMALL} (HTTP 403). Check" in result.stderr
    assert not result.stdout


def test_a_folder_that_cannot_be_made_is_named_to_the_operator_only(tmp_path, caplog):
    (tmp_path / "file").touch()
    with pytest.raises(CallFailed) as caught:
        ask(tmp_path / "file" / "models")
    assert caught.value.error_class is ErrorClass.UPSTREAM_UNAVAILABLE
    assert str(tmp_path) not in caught.value.message
    assert "writable" in caplog.text


def test_the_deadline_holds_while_the_model_is_being_prepared(tmp_path, monkeypatch):
    finished = Event()
    monkeypatch.setattr(store, "prepare", lambda repo, folder: finished.wait())
    try:
        assert failure_of(tmp_path, within_s=0.01) is ErrorClass.UPSTREAM_UNAVAILABLE
    finally:
        finished.set()


def test_the_real_model_streams_its_answer_and_counts_the_end_token(real_models):
    deltas = []
    assert ask(real_models, on_text=deltas.append) == embedded.Generation("17 + 25 = 42", 46, 11, "stop")
    assert deltas == ["1", "7", " +", " ", "2", "5", " =", " ", "4", "2"]


def test_the_real_model_keeps_each_callers_limit_and_stop_sequence(real_models):
    options = [{"max_tokens": 3}, {"stop": ["5 ="]}, {"max_tokens": 11}]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda option: ask(real_models, **option), options)) == [
            embedded.Generation("17 +", 46, 3, "length"),
            embedded.Generation("17 + 2", 46, 7, "stop"),
            embedded.Generation("17 + 25 = 42", 46, 11, "stop"),
        ]


def test_the_real_model_varies_its_answers_at_a_high_temperature(real_models):
    assert len({ask(real_models, max_tokens=4, temperature=5, top_p=0.99).text for _ in range(2)}) == 2


def test_a_spelled_out_special_token_stays_text(real_models):
    empty, spelled = (ask(real_models, prompt, max_tokens=1).prompt_tokens for prompt in ("", "<|im_end|>"))
    assert spelled - empty > 1


def test_a_prompt_beyond_the_context_is_refused(real_models):
    assert failure_of(real_models, "7" * 8192) is ErrorClass.CONTEXT_EXCEEDED


def test_the_real_model_serves_on_after_a_caller_leaves(real_models):
    def hang_up(delta):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        ask(real_models, "Write a long story.", max_tokens=8000, on_text=hang_up)
    assert failure_of(real_models, within_s=-1) is ErrorClass.UPSTREAM_UNAVAILABLE
    assert ask(real_models, max_tokens=2).text == "17"


def test_a_process_exits_cleanly_straight_after_an_answer(real_models):
    result = run_python(
        "import math, pathlib; from catalogue.upstream.embedded import generate; "
        f"generate({SMALL!r}, pathlib.Path({str(real_models)!r}), [], "
        "max_tokens=1, temperature=0, deadline=math.inf)"
    )
    assert (result.returncode, result.stdout) == (0, "")
