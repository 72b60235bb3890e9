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
# - Scoring: their Match class, whichever class the eval is registered with: the reply must start with an
#   ideal. Here the ideal must also end where a word or a number does, so "12" fails for "1", and space before
#   the reply is ignored. For their Includes class, copy this file and check `answer` on `ideals`; for a
#   model-graded eval, use `reference`.
name: OpenAI Evals
slug: openai-evals
trim: true
template:
  let:
    ideals: '{{ ideal if ideal is sequence and ideal is not string else [ideal] }}'
    # An empty ideal is left out, since every reply would start with it.
    patterns: '{{ ideals | map("regex_escape") | map("trim") | select | list }}'
    # Scripts from Thai onward put no space after a word.
    pattern: >-
      {% for text in patterns %}{{ text }}
      {%- if text[-1].isdigit() %}(?:\.0+)?(?:[^\d.,/]|[.,/]\D|[.,/]?$)
      {%- elif text[-1].isalpha() and text[-1] < "ก" %}\b{% endif %}
      {%- if not loop.last %}|{% endif %}{% endfor %}
  input: '{{ input if input is string }}'
  messages: '{{ input if input is not string }}'
  assertions:
    - {if: patterns, type: regex, value: '^(?:{{ pattern }})'}
