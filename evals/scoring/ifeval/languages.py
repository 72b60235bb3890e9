"""The language that an answer is written in."""

import threading
from functools import cache
from typing import Any

LANGUAGE_NAMES = {
    "ar": "Arabic", "bg": "Bulgarian", "bn": "Bengali", "de": "German", "en": "English", "es": "Spanish",
    "fa": "Persian", "fi": "Finnish", "fr": "French", "gu": "Gujarati", "he": "Hebrew", "hi": "Hindi",
    "it": "Italian", "ja": "Japanese", "kn": "Kannada", "ko": "Korean", "ml": "Malayalam", "mr": "Marathi",
    "ne": "Nepali", "pa": "Punjabi", "pl": "Polish", "pt": "Portuguese", "ru": "Russian", "sw": "Swahili",
    "ta": "Tamil", "te": "Telugu", "th": "Thai", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese",
}  # fmt: skip

# The other languages that the authors' detector knows. Without them Dutch would pass for German; with all
# of the model's 139, plain Arabic and English would lose to their dialects.
_RIVALS = "af ca cs cy da el et hr hu id lt lv mk nl no ro sk sl so sq sv tl tr zh"
_SAMPLE_CHARS = 10_000  # as much as the authors' detector reads
_MOSTLY = 0.55  # about the share of English at which their detector tips
_LOADING = threading.Lock()


@cache
def _identifier() -> Any:
    # The model takes half a second and 100 MB to load, and most suites never need it.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages([*LANGUAGE_NAMES, *_RIVALS.split()])
    return identifier


def is_written_in(answer: str, language: str) -> bool:
    """An answer without letters is in no language. The authors pass it, whichever was asked for."""
    sample = answer.lstrip()[:_SAMPLE_CHARS]
    if not any(map(str.isalpha, sample)):
        return False
    return _main_language(sample) == language


def _main_language(sample: str) -> str:
    with _LOADING:
        identifier = _identifier()
    # Given the whole text, the model lets a short foreign passage outweigh much more English.
    english_chars = sum(len(line) for line in sample.splitlines() if identifier.classify(line)[0] == "en")
    return "en" if english_chars > _MOSTLY * len(sample) else str(identifier.classify(sample)[0])
