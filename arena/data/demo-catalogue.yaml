# These models run on your own CPU. Their prices are nominal: they give holds and receipts something to count.
# They can ramble, and slowly, so their own token limit is small.
engines:
  - {id: embedded, base_url: embedded, concurrency: 1, timeout_s: 300}
models:
  - id: smollm2-135m
    name: SmolLM2 135M (nominal price)
    routes: [{engine: embedded, model: HuggingFaceTB/SmolLM2-135M-Instruct}]
    prompt_usd_per_mtok: "0.05"
    completion_usd_per_mtok: "0.20"
    context_tokens: 8192
    max_tokens: 256
  - id: smollm2-360m
    name: SmolLM2 360M (nominal price)
    routes: [{engine: embedded, model: HuggingFaceTB/SmolLM2-360M-Instruct}]
    prompt_usd_per_mtok: "0.10"
    completion_usd_per_mtok: "0.40"
    context_tokens: 8192
    max_tokens: 256
