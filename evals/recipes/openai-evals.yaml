# Samples in the format of OpenAI Evals: an `input`, which is text or a list of chat turns, and an `ideal`,
# which is a text or a list of texts.
#
#   sable load_suite samples.jsonl --recipe openai-evals --slug my-eval
#
# Data: a file under evals/registry/data in https://github.com/openai/evals, fetched with `git lfs pull`.
# Each has its own licence.
#
# How it differs from the authors':
# - Prompt: the same, but an eval's few-shot file is not added.
# - Scoring: their Match class, whichever class the eval is registered with. The reply must start with an
#   ideal, so "12" passes for "1". Space before the reply is ignored here. For their Includes class, copy this
#   file and check `contains_any` on `ideals`; for a model-graded eval, use a `rubric`.
name: OpenAI Evals
slug: openai-evals
max_tokens: 1024
trim: true
template:
  let:
    ideals: '{{ ideal if ideal is sequence and ideal is not string else [ideal] }}'
    # An empty ideal is left out, since every reply would start with it.
    patterns: '{{ ideals | map("regex_escape") | map("trim") | select | list }}'
  input: '{{ input if input is string }}'
  messages: '{{ input if input is not string }}'
  assertions:
    - if: patterns | length == 1 and ideals | length == 1
      type: starts_with
      value: '{{ ideals | join | trim }}'
    - if: patterns and ideals | length > 1
      type: regex
      value: '^(?:{{ patterns | join("|") }})'
