# Run it with `sable eval FILE`. A case passes when all of its assertions pass.
name: Example
model: sable
cases:
  - input: What is 17 + 25? Answer with the number only.
    assertions:
      - {type: number, value: "42"}  # the last number in the answer
  - input: What is the capital of Japan?
    assertions:
      - {type: icontains, value: tokyo}
      - {type: max_length, value: 100}
  - input: |-
      Message: "Hi, this is Dana from room 12. My order number is 58214 and it has not arrived."
      What is the order number in the message?
    assertions:
      - {type: regex, value: '\b58214\b'}
      - {type: not_icontains, value: room}
