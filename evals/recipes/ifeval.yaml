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
max_tokens: 2048
template:
  id: '{{ key }}'
  tags: '{{ instruction_id_list }}'
  input: '{{ prompt }}'
  assertions:
    - for: instruction in instruction_id_list
      type: ifeval
      value:
        instruction: '{{ instruction }}'
        kwargs: '{{ kwargs[loop.index0] }}'
