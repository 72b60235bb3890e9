# BIG-Bench Hard: 6,511 questions in 27 files. Each file's name is a tag.
#
#   sable load_suite BIG-Bench-Hard/bbh --recipe bbh
#
# Data: the folder bbh in https://github.com/suzgunmirac/BIG-Bench-Hard (MIT), or '*/test-*.parquet' in the
# Hugging Face dataset lukaemon/bbh.
#
# How it differs from the authors':
# - Prompt: no examples, where they put three worked ones first. It asks for reasoning and a last line.
# - Scoring: they compare the text after "the answer is" exactly. Here letter case, Markdown, and commas or
#   spaces between words or brackets make no difference, and a plain answer needs no such phrase.
# - The score is over all questions; theirs is a mean of tasks.
# - One question of movie_recommendation and two of ruin_names had their options split at commas, and have a
#   title for a target. As with the authors, only that title passes. One of snarks is cut short, and is kept.
name: BIG-Bench Hard
slug: bbh
template:
  let:
    gold: '{{ [target] | join | trim }}'
    opposites: {'yes': 'no', 'no': 'yes', 'true': 'false', 'false': 'true', valid: invalid, invalid: valid}
    form: >-
      {% if gold | length == 3 and gold[0] == "(" and gold[2] == ")" %}letter
      {%- elif gold.lstrip("-").isdigit() %}number
      {%- elif gold | lower in opposites %}word
      {%- elif not gold.strip(")]}> ") %}brackets
      {%- else %}words{% endif %}
    wanted: >-
      {% if "\n(A) " in input %}the letter of one option, in parentheses
      {%- elif form == "word" %}{{ [gold | lower, opposites[gold | lower]] | sort | join(" or ") }}
      {%- elif form == "brackets" %}only the brackets that are missing, with spaces between them
      {%- elif form == "words" %}the words, with spaces between them
      {%- else %}a {{ form }}{% endif %}
  # The Hugging Face copy names its folders after the tasks.
  tags: ['{{ file.folder if file.folder and file.stem is startingwith("test-") else file.stem }}']
  input: |-
    {{ input }}

    Work it out step by step. Then finish with "The answer is X", where X is {{ wanted }}.
  assertions:
    - {if: form == "letter", type: choice, value: '{{ gold }}'}
    - {if: form == "number", type: number, value: '{{ gold }}'}
    - {if: 'form not in ["letter", "number"]', type: final_answer, value: '{{ gold }}'}
