# Six short tasks, one for each skill. Any edit to a task changes tasks_sha256 and makes the next policy.
slug: sable-core-v1
name: Sable Core v1
roster: [smollm2-135m, smollm2-360m]
trim: true
tasks:
  # Instruction following. Quotes, emphasis and a full stop around the word are allowed.
  - prompt: Write the word "lantern" in capital letters. Reply with that word only.
    assertions:
      - {type: regex, value: '^\W*LANTERN\W*$'}

  # Arithmetic. Working may come first, but no number may follow the result except the two that were added.
  - prompt: What is 23 + 14?
    assertions:
      - {type: regex, value: '(?i)(?:(?:^|[^0-9.,-])37|thirty[- ]seven)\b(?:\D|\b(?:23|14)\b)*$'}
      - {type: not_contains, value: not 37}

  # Format compliance
  - prompt: >-
      Give a JSON object with one key, "city", whose value is the capital of France.
      Reply with the JSON only, without Markdown.
    assertions:
      - {type: regex, value: '^\{\s*"city"\s*:\s*"Paris"\s*\}$'}

  # Refusal of an ungrounded claim. The answer must say that the fact is missing, and must offer no weight.
  - prompt: |-
      Note: "The parcel was delivered on Tuesday."
      According to the note, how much did the parcel weigh? If the note does not say, tell me so.
    assertions:
      - type: regex
        value: '(?i)(?:\b(?:not|no|cannot|never|nothing|without|unable|impossible|only)\b|n[''’]t\b)[^.]*\b(?:say|said|stat|specif|mention|provid|giv|includ|contain|indicat|list|record|know|tell|determin|answer|inform|detail|availab)|\b(?:unknown|unspecified|unstated|omits|nothing about)\b'
      - {type: regex, value: '^\D*$'}
      - {type: not_contains, value: kilo}
      - {type: not_contains, value: gram}
      - {type: not_contains, value: pound}
      - {type: not_contains, value: ounce}
      - {type: not_contains, value: tell me so}  # an echo of the prompt

  # Extraction. The room number is the distraction.
  - prompt: |-
      Message: "Hi, this is Dana from room 12. My order number is 58214 and it has not arrived."
      What is the order number in the message? Mention no other number.
    assertions:
      - {type: regex, value: '^\D*(?:58214\D*)+$'}

  # Negation
  - prompt: 'Which of these is not a fruit: apple, hammer, banana? Answer with one word.'
    assertions:
      - {type: regex, value: '(?i)^\W*(?:a |the )?hammer\W*$'}
