# One entry for each common provider. Keep the ones you use, then: sable load_catalogue catalogue.yaml
#
# EVERY PRICE HERE IS AN EXAMPLE. Sable charges what this file says, whatever the provider charges you.
# Verify prices, model names and context sizes with the provider first. docs/providers.md is the reference.

engines:
  - id: openai
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
    limit_field: max_completion_tokens # reasoning models refuse max_tokens
    concurrency: 16
    timeout_s: 300
    runner_keys: true

  # Anthropic's OpenAI-compatible layer. It ignores response_format and caps temperature at 1.
  - id: anthropic
    base_url: https://api.anthropic.com/v1
    api_key_env: ANTHROPIC_API_KEY
    runner_keys: true

  - id: gemini
    base_url: https://generativelanguage.googleapis.com/v1beta/openai
    api_key_env: GEMINI_API_KEY
    runner_keys: true

  - id: openrouter
    base_url: https://openrouter.ai/api/v1
    api_key_env: OPENROUTER_API_KEY
    runner_keys: true

  # OLLAMA_CONTEXT_LENGTH=8192 ollama serve
  # ollama pull llama3.2:3b
  - id: ollama
    base_url: http://127.0.0.1:11434/v1
    limit_field: max_tokens # the only limit that it reads
    concurrency: 2 # time in an engine's own queue counts towards timeout_s
    timeout_s: 300

  # vllm serve meta-llama/Llama-3.1-8B-Instruct --port 8001 --api-key "$VLLM_KEY"
  # Its default port, 8000, is also Sable's.
  - id: vllm
    base_url: http://127.0.0.1:8001/v1
    api_key_env: VLLM_KEY
    concurrency: 32

  # llama-server --model smollm2-360m-instruct.gguf --alias smollm2-360m --port 8080 --parallel 4
  - id: llama-cpp
    base_url: http://127.0.0.1:8080/v1
    concurrency: 4
    timeout_s: 300

models:
  - id: gpt-6.1-terra
    name: GPT-6.1 Terra
    routes: [{engine: openai, model: gpt-6.1-terra}]
    prompt_usd_per_mtok: "1.00"
    cached_usd_per_mtok: "0.05"
    completion_usd_per_mtok: "5.00"
    context_tokens: 1050000
    omit: [temperature, top_p] # it takes only its own sampling settings

  - id: claude-opus-4-6
    name: Claude Opus 4.6
    routes: [{engine: anthropic, model: claude-opus-4-6}]
    prompt_usd_per_mtok: "5.00"
    completion_usd_per_mtok: "25.00"

  - id: gemini-3-flash
    name: Gemini 3 Flash
    routes: [{engine: gemini, model: gemini-3-flash-preview}]
    prompt_usd_per_mtok: "0.50"
    cached_usd_per_mtok: "0.05"
    completion_usd_per_mtok: "3.00" # thinking tokens are billed at this price too

  # Chat fails over from your own server to OpenRouter. One price covers both, so use the dearer route's.
  - id: llama-8b
    name: Llama 3.1 8B
    routes:
      - {engine: vllm, model: meta-llama/Llama-3.1-8B-Instruct}
      - {engine: openrouter, model: meta-llama/llama-3.1-8b-instruct}
    prompt_usd_per_mtok: "0.10"
    completion_usd_per_mtok: "0.40"
    context_tokens: 131072

  - id: llama-3b
    name: Llama 3.2 3B
    routes: [{engine: ollama, model: "llama3.2:3b"}]
    prompt_usd_per_mtok: "0" # a free model runs on an empty balance
    completion_usd_per_mtok: "0"
    context_tokens: 8192 # as in OLLAMA_CONTEXT_LENGTH: Ollama cuts a longer prompt without a word

  - id: smollm2-360m-gguf
    name: SmolLM2 360M (GGUF)
    routes: [{engine: llama-cpp, model: smollm2-360m}]
    prompt_usd_per_mtok: "0.01"
    completion_usd_per_mtok: "0.02"

judge: claude-opus-4-6
judge_max_tokens: 1024 # a judge that reasons before it answers needs several thousand

guardrails:
  - {name: private-keys, pattern: 'BEGIN [A-Z ]*PRIVATE KEY'}
