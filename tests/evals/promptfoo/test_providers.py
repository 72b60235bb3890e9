import json

import pytest

from evals.content import Settings, origin_of
from evals.suitefiles import Kind
from tests.evals.promptfoo.configs import TEST, config, faults, load, prompts, warnings, with_test, write

OPENROUTER = "https://openrouter.ai/api/v1"
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


def provider(name="openai:a", **settings):
    return {"id": name, "config": settings}


def own(content, **options):
    return load(content, models=(), **options)


def test_settings_that_the_providers_agree_on_are_the_suites():
    first = provider("a", temperature=0.5, max_tokens=9, top_p=1, apiKeyEnvar="KEY")
    second = provider("b", temperature=0.50, maxOutputTokens=9, topP=0.5)
    draft = load(config(providers=[first, second], trim=True, evaluateOptions={"repeat": 3}))
    assert (draft.settings, draft.model) == (Settings(9, "0.5", None, True, samples=3), None)
    assert warnings(draft).startswith(
        "providers: they differ in top_p, which is left out and no longer tested"
    )


def test_the_top_of_the_file_goes_before_a_provider():
    given = provider(temperature=1, seed=1, top_k=2)
    draft = load(config(providers=[given], temperature=0, parameters={"seed": 7}))
    assert (draft.settings.temperature, json.loads(draft.settings.parameters)) == (
        "0",
        {"seed": 7, "top_k": 2},
    )
    assert "providers[0].config.seed: is not used" in warnings(draft)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("file://app.py", "is code"),
        ("exec: ./app --key SECRET", "is code"),
        ({"id": "https://a.test/?key=SECRET", "config": {"body": {}}}, "is an HTTP service"),
        ("openai:assistant:asst_1", "is an agent"),
        ("anthropic:claude-agent-sdk", "is an agent"),
        ("file://providers.yaml", "only from the command line"),
        ({"id": "openai:a", "transform": "output.trim()"}, "transform: is code"),
        ({"id": "openai:a", "temperature": 1}, "move a setting under config"),
        (provider(tools=[{"type": "web_search"}]), "tools: tool 1 must be written"),
        (provider(tools="file://tools.py:make"), "is code"),
        (provider(functions=[TOOL["function"]]), "the old form of a tool"),
        (provider(systemPrompt="Be brief."), "systemPrompt: is not a setting"),
        (provider(mcp={"enabled": True}), "mcp: is not a setting"),
        (provider(stop="{{word}}"), "holds a template"),
    ],
)
@pytest.mark.parametrize("models", [(), ["other"], None])
def test_a_part_of_the_task_that_cannot_be_sent_is_refused_for_any_model(given, cause, models):
    refusal = faults(config(providers=[given]), models=models)
    assert cause in refusal
    assert "SECRET" not in refusal


@pytest.mark.parametrize(
    "tuning", [{"thinking": {"type": "enabled"}}, {"temperature": 5}, {"omitDefaults": True}]
)
def test_tuning_that_cannot_be_sent_is_refused_or_leaves_with_its_model(tuning):
    content, place = config(providers=[provider(**tuning)]), f"providers[0].config.{next(iter(tuning))}: "
    assert faults(content, models=()).startswith(place)
    assert warnings(load(content)).startswith(place)


WHOLE = "You work for a shop. Refunds are open for 30 days. Answer: {{word}}"
SENDS_THE_PROMPT = {"model": "a", "messages": [{"role": "user", "content": "{{ prompt }}"}]}


@pytest.mark.parametrize(
    "given", ["file://app.py", "exec: ./app", "openai:assistant:a", provider("https", body=SENDS_THE_PROMPT)]
)
def test_no_model_replaces_an_application_however_long_its_prompt(given):
    message = faults(config(providers=[given], prompts=[WHOLE], system="Be kind."))
    assert "to test a bare model, remove this provider" in message


def test_a_model_replaces_echo():
    assert "only the config's prompt is tested" in warnings(load(config(providers=["echo"])))


def test_a_replacement_gets_the_tools_that_only_some_providers_offer():
    draft = load(config(providers=["openai:b", provider(tools=[TOOL], tool_choice="required")]))
    assert json.loads(draft.settings.options) == {"tools": [TOOL], "tool_choice": "required"}


def test_a_model_that_is_among_the_providers_keeps_its_own_settings():
    listed = [
        provider(instructions="A", temperature=1),
        provider("openai:chat:b", instructions="B", temperature=2),
    ]
    for name in ("openai:b", "b"):
        settings = load(config(providers=listed), models=[name]).settings
        assert (settings.system, settings.temperature) == ("B", "2")
    assert "they differ in system" in faults(config(providers=listed), models=["openai:c"])


@pytest.mark.parametrize(
    "keys",
    [
        *(
            {"providers": [provider(**{key: "SECRET"})]}
            for key in ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar")
        ),
        {"providers": [provider(headers={"Authorization": "SECRET"})]},
        {"providers": [{"id": "openai:a", "env": {"OPENAI_API_HOST": "SECRET"}}]},
        {"providers": ["openai:a"], "env": {"OPENAI_BASE_URL": "SECRET"}},
        {"providers": ["openai:a"], "env": {"OPENAI_API_KEY": "SECRET"}},
        {"providers": ["openai:a"], "prompts": [{"raw": "Hi", "config": {"apiBaseUrl": "SECRET"}}]},
        {"providers": [provider("azure:chat:a", apiHost="SECRET")]},
        {"providers": [provider(apiKeyEnvar="GROQ_API_KEY")]},
        {"providers": [provider(apiKey="{{ env.GROQ_API_KEY }}")]},
        {"providers": [provider(apiBaseUrl=OPENROUTER, apiKeyEnvar="OPENAI_API_KEY")]},
        {"providers": [provider(apiBaseUrl=OPENROUTER + "@SECRET")]},
        {"providers": [provider("groq:a", apiBaseUrl=OPENROUTER)]},
    ],
)
def test_a_config_alone_never_chooses_an_address_or_a_key(keys):
    message = faults(config(**keys), models=())
    assert "--allow-code" in message
    assert "SECRET" not in message + repr(load(config(**keys)))


@pytest.mark.parametrize(
    ("written", "model"),
    [
        ("openai:chat:gpt-4o", "openai:chat:gpt-4o"),
        ("openai:responses:a", "openai:responses:a"),
        ("azureopenai:chat:a", "azure:a"),
        (provider("openai:a", seed=7), "openai:chat:a"),
        ("anthropic:messages:x", "anthropic:x"),
        ("ollama:chat:qwen3:4b", "ollama:qwen3:4b"),
        ("openrouter:a/b:free", "openrouter:a/b:free"),
        ({"openai:gpt-4o": {"config": {}}}, "openai:gpt-4o"),
        (provider("openai:chat", model="gpt-4o"), "openai:chat:gpt-4o"),
        ({"id": "openai:a", "prompts": None}, "openai:a"),
        (provider("deepseek:a", apiKeyEnvar="DEEPSEEK_API_KEY"), "deepseek:a"),
        (provider(apiKey="{{ env.OPENAI_API_KEY }}"), "openai:a"),
        (provider("google:a", apiKey="${GOOGLE_API_KEY}"), "google:a"),
        (provider("openai:chat:a", apiBaseUrl=OPENROUTER, apiKeyEnvar="OPENROUTER_API_KEY"), "openrouter:a"),
    ],
)
def test_one_provider_is_the_suites_model(written, model):
    draft = own(config(providers=[written]))
    assert (draft.model, draft.variants) == (model, ())


def test_a_model_at_the_top_replaces_the_providers():
    draft = own(config(model="adder", providers=[provider("azure:a", apiKey="k"), "openai:b"]))
    assert (draft.model, draft.variants) == ("adder", ())
    assert warnings(draft).startswith("providers: are not called")


def test_each_provider_and_prompt_is_a_variant():
    providers = [
        provider(temperature=1) | {"label": "hot"},
        provider(top_k=7) | {"prompts": ["short"]},
        "groq:b",
    ]
    draft = own(config(providers=providers, prompts=[{"label": "short", "raw": "A"}, "B"]))
    runs = [(v.model, v.name, draft.as_variant(v)) for v in draft.variants]
    assert [(m, n, d.tasks[0].prompt, d.settings.temperature, d.settings.parameters) for m, n, d in runs] == [
        ("openai:a", "hot, short", "A", "1", None),
        ("openai:a", "hot, prompt 2", "B", "1", None),
        ("openai:a", "provider 2, short", "A", "default", '{"top_k":7}'),
        ("groq:b", "short", "A", "default", None),
        ("groq:b", "prompt 2", "B", "default", None),
    ]
    assert draft.model is None


def test_a_models_only_variant_has_no_name():
    variants = own(config(providers=["openai:a", "groq:b"])).variants
    assert [(variant.model, variant.name) for variant in variants] == [("openai:a", ""), ("groq:b", "")]


@pytest.mark.parametrize("models", [None, ()])
def test_sampling_in_env_or_in_a_providers_file_is_honoured(tmp_path, models):
    files = {
        "p.yaml": "id: openai:a\nconfig: {max_tokens: 9, tools: 'file://tools.yaml'}",
        "tools.yaml": "- {name: add, input_schema: {type: object}}",
    }
    env = {"OPENAI_TEMPERATURE": "0.7", "OPENAI_MAX_TOKENS": "5", "ANTHROPIC_TEMPERATURE": "1"}
    content = config(providers="file://p.yaml", env=env)
    settings = load(content, folder=write(tmp_path, files), models=models).settings
    assert (settings.temperature, settings.max_tokens) == ("0.7", 9)
    assert json.loads(settings.options) == {"tools": [TOOL]}


def test_a_prompt_and_a_test_may_have_settings_of_their_own():
    listed = [{"raw": "A", "config": {"temperature": 1}}, "B"]
    test = TEST | {"options": {"response_format": {"type": "json_object"}}}
    first, second = load(config(prompts=listed, tests=[test])).each_variant().values()
    assert (first.settings.temperature, second.settings.temperature) == ("1", "default")
    assert second.tasks[0].asked == {"prompt": "B", "response_format": {"type": "json_object"}}


def test_a_test_may_be_for_some_prompts():
    listed = [{"label": "a", "raw": "A {{word}}"}, {"id": "b", "raw": "B {{word}}"}]
    tests = [{"vars": {"word": 1}, "prompts": ["b"]}, {"vars": {"word": 2}}]
    assert prompts(load(config(prompts=listed, tests=tests))) == ["A 2", "B 1", "B 2"]


@pytest.mark.parametrize(
    ("grader", "models", "judge"),
    [
        ("openai:chat:j", (), "openai:chat:j"),
        ({"text": {"id": "groq:j"}}, (), "groq:j"),
        ("file://grader.yaml", (), "groq:j"),
        (provider("openai:j", apiKeyEnvar="OPENAI_API_KEY"), (), "openai:j"),
        ("openai:j", ["other"], "openai:j"),
        ("openai:j", None, None),
        ("bedrock:j", (), None),
        (provider("openai:j", apiBaseUrl="https://a.test"), (), None),
    ],
)
def test_the_grader_is_the_judge_or_is_warned_of(tmp_path, grader, models, judge):
    default = {"options": {"provider": grader}, "assert": [{"type": "llm-rubric", "value": "Kind"}]}
    folder = write(tmp_path, {"grader.yaml": "id: groq:j"})
    draft = load(config(defaultTest=default), folder=folder, models=models)
    assert draft.judge == judge
    assert ("--judge" in warnings(draft)) == (judge is None)


def test_a_grader_with_nothing_to_grade_is_not_warned_of():
    assert not load(config(defaultTest={"options": {"provider": "bedrock:j"}})).warnings


def test_cases_and_variants_keep_their_names_when_a_prompt_is_reworded():
    def names(wording):
        default = {"vars": {"style": wording, "language": ["fr", "de"]}}
        draft = load(config(prompts=[wording + " {{word}}", "{{style}} {{language}}"], defaultTest=default))
        return {name: [task.origin for task in run.tasks] for name, run in draft.each_variant().items()}

    origins = [origin_of({"word": "a", "language": language}) for language in ("fr", "de")]
    assert names("Say") == names("Write") == {"prompt 1": origins, "prompt 2": origins}


def test_a_published_suite_gets_no_tags_and_has_one_prompt():
    content = with_test(description="first", metadata={"category": "short  words", "author": "me"})
    [private], [public] = load(content).tasks, load(content, Kind.ARENA).tasks
    assert (private.id, private.tags, public.tags, public.origin) == (None, ("short words",), (), None)
    assert faults(config(prompts=["a", "b"]), Kind.ARENA).startswith("prompts: a published suite has one")


def test_keys_that_promptfoo_does_not_read_are_left_out_with_a_warning():
    providers = [{"id": "openai:a", "name": "A", "config": {"deployment": "a", "maxConcurrency": 1}}]
    tests = [TEST | {"options": {"only": True}}]
    draft = load(config(providers=providers, tests=tests, evaluateOptions={"showProgress": True}), models=())
    assert "has no effect here, as in promptfoo (the same at" in warnings(draft)
    assert "and 3 more" in warnings(draft)


@pytest.mark.parametrize(
    "key",
    [
        "temprature",
        "temp",
        "max_tokens_to_sample",
        "apiBase",
        "systemPrompt",
        "num_ctx",
        "inputCost",
        "prefx",
        "threshold",
    ],
)
def test_a_setting_that_was_meant_or_would_be_sent_is_refused(key):
    for keys in (
        {"providers": [{"id": "openai:a", "config": {key: 1}}]},
        {"providers": [{"id": "openai:a", key: 1}]},
        {"providers": ["openai:a"], "tests": [TEST | {"options": {key: 1}}]},
    ):
        assert f".{key}: " in faults(config(**keys), models=())


def test_a_vendor_that_is_sent_every_key_has_no_unread_ones():
    providers = [{"id": "togetherai:a", "config": {"deployment": "a"}}]
    assert "not a setting that Sable can send" in faults(config(providers=providers), models=())


def test_ollamas_format_and_think_take_their_usual_names():
    providers = [{"id": "ollama:chat:a", "config": {"format": "json", "think": False}}]
    usual = [
        {"id": "ollama:a", "config": {"response_format": {"type": "json_object"}, "reasoning_effort": "none"}}
    ]
    ours, theirs = (load(config(providers=each), models=()) for each in (providers, usual))
    assert (ours.settings, ours.tasks) == (theirs.settings, theirs.tasks)
