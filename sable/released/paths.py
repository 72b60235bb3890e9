"""Where each released module and public name is now. Add a line whenever you move one, and remove none."""


def _names(home: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), home)


# A module that moved whole has its new path. Any other has the names that left it, each with its new
# module, or with "module:name" if it was renamed too.
MOVED: dict[str, str | dict[str, str]] = {
    "arena.api": {
        **_names("arena.api.runs", "RunList RunDetail RunReceipts"),
        **_names("arena.api.suites", "Leaderboard SuiteDetail"),
    },
    "arena.audit.formats": {
        **_names("arena.audit.formats.v1", "CONTRACT ENTRIES JUDGE_TRIES POLICY RECEIPT TASKS"),
        **_names("arena.audit.formats.version", "identifier moment sha256 slug"),
    },
    "arena.audit.history": _names("arena.audit.formats.v1", "RUN_LIFETIME"),
    "arena.authors": "arena.challenges.authors",
    "arena.cards": "arena.challenges.cards",
    "arena.challenge_api": "arena.api.challenges",
    "arena.challenge_pages": {},
    "arena.challenge_pages.board": "arena.pages.challenges.board",
    "arena.challenge_pages.entry": "arena.pages.challenges.entry",
    "arena.challenge_pages.forms": "arena.pages.challenges.forms",
    "arena.challenge_pages.urls": {"urlpatterns": "arena.urls:challenge_pages"},
    "arena.challenges": _names(
        "arena.challenges.entries",
        "Choice RunInProgress HouseCannotPay challenge_suites quote start obstacles runs_left_today",
    ),
    "arena.challenges.cards": _names("arena.api.documents", "quote_document"),
    "arena.documents": "arena.api.documents",
    "arena.evidence_api": _names("arena.api.runs", "RunBundle"),
    "arena.formats": {
        "policy_text": "arena.formats:V1.policy_text",
        "contract_text": "arena.formats:V1.contract_text",
    },
    "arena.offers": "arena.challenges.offers",
    "arena.openapi": {},
    "arena.pages.history": _names("arena.released", "run_ids"),
    "arena.pages.urls": {"urlpatterns": "arena.urls:board_pages"},
    "arena.practice": "arena.challenges.practice",
    "arena.reruns.urls": {"urlpatterns": "arena.urls:rerun_pages"},
    "arena.reruns.views": "arena.pages.reruns",
    "catalogue.api": {
        **_names("catalogue.api.models", "ModelList ModelDetail"),
        **_names("catalogue.api.provider_keys", "ProviderKeyBody ProviderKeyDetail"),
    },
    "catalogue.key_pages": "catalogue.pages.provider_keys",
    "catalogue.openapi": _names("arena.released", "MODEL PRICE"),
    "evals.admin": _names("evals.admin.skills", "SkillAdmin"),
    "evals.api": {
        **_names("evals.api.monitors", "MonitorBody SuiteMonitor"),
        **_names("evals.api.owned", "EvalsView"),
        **_names("evals.api.runs", "RunBody StartRun RunList RunDetail CancelRun CompareRuns"),
        **_names("evals.api.suites", "SuiteList SuiteDetail"),
    },
    "evals.ceilings": _names("evals.asking", "text_bytes"),
    "evals.documents": "evals.api.documents",
    "evals.live": "evals.api.live",
    "evals.openapi": _names("arena.released", "ASSERTION RUN"),
    "evals.pages.forms": {
        **_names("evals.pages.forms.settings", "DEFAULT_SETTINGS SettingsForm model_choices"),
        "AssertionRow": "evals.pages.forms.assertions",
        "CaseForm": "evals.pages.forms.case",
        "typed_text": "evals.pages.forms.texts",
    },
    "evals.pages.runs": _names("evals.pages.starting", "start start_each_variant"),
    "evals.scoring.assertions": {
        "ASSERTION_TYPES": "evals.released",
        "RUBRIC": "evals.scoring.kinds",
        "SCORER_VERSION": "evals.scoring.scorers:ASSERTIONS_1.name",
        "answer_of": "evals.scoring.reasoning",
        "is_number": "evals.scoring.first",
    },
    "evals.scoring.judge": {
        "TEMPLATE": "evals.scoring.judge:ONE_RUBRIC.text",
        "TEMPLATE_BYTES": "evals.scoring.judge:ONE_RUBRIC.size_bytes",
        "TEMPLATE_SHA256": "evals.scoring.judge:ONE_RUBRIC.sha256",
        "judge_prompt": "evals.scoring.judge:ONE_RUBRIC.filled",
    },
    "evals.skill_forms": "evals.pages.skill_forms",
    "evals.skill_pages": "evals.pages.skills",
    "evals.suitefiles.promptfoo_files": _names("evals.released", "read_beside table_tests"),
    "evals.suitefiles.promptfoo_keys": {
        **_names("evals.released", "PROVIDER_SETTINGS provider_settings"),
        **_names("evals.suitefiles.promptfoo.keys", "one_or_many promptfoo_child promptfoo_fields"),
    },
    "evals.suitefiles.shorthand": _names("evals.released", "LIST_TYPES TYPES"),
    "evals.suitefiles.tables": _names("evals.suitefiles.columns", "is_assertion_column is_expected_column"),
    "evals.suitefiles.templates": "evals.suitefiles.promptfoo.templates",
    "evals.suitefiles.values": {
        **_names("evals.scoring.values", "Value as_written"),
        "VALUE_CHECKS": "evals.released",
        "unknown_type": "evals.scoring.kinds",
    },
    "evals.templatetags.evals": _names("evals.scoring.statistics", "is_significant"),
    "receipts.openapi": _names("arena.released", "ENVELOPE"),
    "sable.accounts.api": _names(
        "sable.accounts.api.sign_in", "SignInView NewNonce SignedMessage VerifySignIn"
    ),
    "sable.accounts.sign_in_views": "sable.accounts.pages.sign_in",
    "sable.accounts.signed_in": "sable.accounts.pages.signed_in",
    "sable.api.reference": {
        **_names("sable.api.description", "OpenApi"),
        **_names("sable.pages.reference", "outline reference_page"),
    },
    "sable.api.shapes": "sable.released.shapes",
    "sable.commands": _names("sable.shutdown", "stopping_gently"),
    "sable.documents": "sable.reading.documents",
    "sable.error_pages": "sable.pages.refusals",
    "sable.faults": "sable.reading.faults",
    "sable.fields": "sable.reading.fields",
    "sable.form_fields": "sable.reading.form_fields",
    "sable.openapi": {},
    "sable.queue": _names("sable.shutdown", "shutting_down"),
    "sable.rates": _names("sable.redis", "logger"),
    "sable.reading.documents": _names("sable.reading.bounds", "TOO_MANY_TASKS"),
    "sable.sealing": "sable.released.sealing",
    "sable.yaml_tree": "sable.reading.yaml_tree",
}
