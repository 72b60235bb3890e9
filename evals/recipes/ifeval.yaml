# IFEval: 541 prompts with instructions that a program can check, such as "use no commas".
#
#   sable load_suite input_data.jsonl --recipe ifeval
#
# Data: instruction_following_eval/data/input_data.jsonl in https://github.com/google-research/google-research
# (Apache-2.0), or the Hugging Face dataset google/IFEval.
#
# How it differs from the authors':
# - Prompt: the same.
# - Scoring: their "strict, prompt-level" accuracy only, so a case passes if it follows all its instructions.
#   A tag's score is that of the prompts that have the instruction, not of the instruction alone. Sable counts
#   sentences and words and tells languages by rules of its own, where they use NLTK and langdetect.
name: IFEval
slug: ifeval
template:
  id: '{{ key }}'
  let:
    # A table holds each list as JSON in one cell.
    instructions: '{{ instruction_id_list | fromjson if instruction_id_list is string else instruction_id_list }}'
    arguments: '{{ kwargs | fromjson if kwargs is string else kwargs }}'
  tags: '{{ instructions }}'
  input: '{{ prompt }}'
  assertions:
    - for: instruction in instructions
      type: ifeval
      value:
        instruction: '{{ instruction }}'
        kwargs: '{{ arguments[loop.index0] }}'
