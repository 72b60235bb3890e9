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
#   spaces between words or brackets make no difference, and a reply that is only the answer counts.
# - The score is over all questions; theirs is a mean of tasks.
# - One question of movie_recommendation and two of ruin_names had their options split at commas, and have a
#   title for a target. As with the authors, only that title passes. One of snarks is cut short, and is kept.
name: BIG-Bench Hard
slug: bbh
max_tokens: 2048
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

    # The rest are pieces of RE2 patterns, for the forms that `choice` and `number` do not read.
    # An empty Jinja comment, {# #}, joins two lines of a pattern.
    # Space, Markdown, quotes and LaTeX around an answer:
    dress: '(?:[\s*_`"''“”$]|\\(?:boxed|text|textbf)\{)*'
    # "The answer is" or "Answer:", but not after a word that ends as "if" and "whether" do:
    mark: >-
      (?:(?:^|[^\w\s]|\bso)[ *_]*(?:(?:the|my) )?|[^\Wfr] (?:the|my) )(?:(?:final|correct) )?{#
      #}answer(?: to (?:the|this) question)?[*_]*(?: is[ *]*:?|:|$)
    # What an unmarked verdict follows, as in "the argument is invalid":
    subject: '(?:^|[,.] )(?:the|this) (?:argument|expression|result) (?:is(?: deductively)?|evaluates to)'
    # Any text to the end in which "answer" does not come again. RE2 has no lookahead to say it shortly.
    no_answer: '(?:[^n]|n(?:n|sn)*(?:[^ns]|s[^nw]))*(?:n(?:n|sn)*s?)?'
    listed: >-
      {% if form == "brackets" %}{{ gold.split() | map("regex_escape") | join("[ ,]*") }}
      {%- else %}(?:\([a-z]\) |1[.)] |- |\[)?{{ dress }}
      {{- gold.replace(",", " ").split() | map("regex_escape") | join('(?:[\\s,*"\'`-]|\\d+[.)])+') }}\]?
      {%- endif %}
    list_given: >-
      (?:(?:\A|{{ mark }})[\s*_`"'“$]*{{ listed }}|\\boxed\{(?:{{ listed }}|\\text\{ ?{{ listed }} ?\})\}){#
      #}[\s*_`"'”$]*(?:[.!][*_`"'”$]*(?:\s|\z)|\n\n|\z)

  # The Hugging Face copy names its folders after the tasks.
  tags: ['{{ file.folder if file.folder and file.stem is startingwith("test-") else file.stem }}']
  input: |-
    {{ input }}

    Work it out step by step. Then finish with "The answer is X", where X is {{ wanted }}.
  assertions:
    - {if: form == "letter", type: choice, value: '{{ gold }}'}
    - {if: form == "number", type: number, value: '{{ gold }}'}

    # The word is marked, or stands on the first or last line alone, or opens a reply of one line...
    - if: form == "word"
      type: regex
      value: >-
        (?im)(?:{{ mark }}|\\boxed\{){{ dress }}{{ gold }}[ *_`"'”$}]*(?:$|[.!;:(–—-]|,\s*[^o\s]| because| since)|{#
        #}(?:\A{{ dress }}{{ gold }}[*_`".! ]*$)|\A{{ dress }}{{ gold }}[*_]*[,.] [^\n]*\s*\z|{#
        #}(?:\n|{{ subject }}){{ dress }}{{ gold }}[\s*_`"'$}.!]*\z
    # ...and its opposite is not given after it.
    - if: form == "word"
      type: not_regex
      value: >-
        (?ims)(?:\A|{{ mark }}|\\boxed\{){{ dress }}{{ gold }}\b.*{#
        #}(?:(?:{{ mark }}|\\boxed\{|\b(?:wait|actually|maybe|correction)\W+(?:it(?:'s| is) )?){{ dress }}{#
        #}{{ opposites[gold | lower] }}[ *_`"'”$}]*(?:$|[.!;:,(–—-]| because| since){#
        #}|(?:[\n.,:]|\bso|{{ subject }}){{ dress }}{{ opposites[gold | lower] }}[\s*_`"'$}.!]*\z)

    # The whole list is the last answer given, or for words ends the reply, and is not taken back.
    - if: form in ["brackets", "words"]
      type: regex
      value: >-
        (?im){{ list_given }}{{ no_answer }}\z
        {%- if form == "words" %}|:{{ dress }}{{ listed }}[\s*_`"'”.]*\z{% endif %}
    - if: form in ["brackets", "words"]
      type: not_regex
      value: >-
        (?im){{ list_given }}{{ no_answer }}\b(?:wait|actually|correction|sorry|boxed)\b{{ no_answer }}\z
