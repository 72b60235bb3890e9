// What a policy allows of a contract under it. docs/formats.md gives the rules.

import { sha256 } from "./crypto.js";
import { expect, same } from "./evidence.js";

const PAYERS = { either: ["credits", "runner_key"], runner_key: ["runner_key"], sponsored: ["sponsor"] };
const MODELS_OWN_PARAMETERS = ["reasoning_effort", "verbosity"];
const FIXED_BY_A_PIN = ["max_tokens", "temperature", "api", "extra_body"];
const EXTRA_BODY_PATHS = `top_p top_k min_p presence_penalty frequency_penalty repetition_penalty repeat_penalty seed
  enable_thinking reasoning_format output_config/effort thinking/type thinking/budget_tokens thinking/display
  reasoning/effort reasoning/enabled reasoning/exclude reasoning/max_tokens reasoning/summary
  chat_template_kwargs/enable_thinking chat_template_kwargs/thinking chat_template_kwargs/reasoning_effort
  extra_body/google/thinking_config/thinking_level extra_body/google/thinking_config/thinking_budget
  extra_body/google/thinking_config/include_thoughts`.split(/\s+/);
// A version 2 contract may stand under a version 1 policy, which has these for the keys that it lacks.
const FIRST_SETTINGS = { samples: 1, extract: null, parameters: null };
const FIRST_LLM = { list_template_sha256: null, list_template_bytes: 0, parameters: null };

const parametersIn = (terms) => new Map(Object.entries(JSON.parse(terms?.parameters ?? "{}")));

function expectParameters(contract, policy) {
  const pin = policy.challenge?.pinned_route;
  const [sent, wanted, pinned] = [contract.settings, policy.settings, pin].map(parametersIn);
  for (const name of [...sent.keys(), ...pinned.keys()]) {
    const isFree = !pin && MODELS_OWN_PARAMETERS.includes(name);
    const due = wanted.get(name) ?? pinned.get(name) ?? (isFree ? sent.get(name) : undefined);
    const isRefused = wanted.has(name) && !sent.has(name);
    expect(isRefused || same(sent.get(name), due), `The policy does not allow the contract's ${name}.`);
  }
}

// A contract may have no temperature, other parameters, and a runner's skill as the system text.
// From version 3 it has its model's own limit and temperature, where the policy states none.
async function expectSettings(contract, policy, run) {
  const allowed = { ...policy.settings, ...(contract.v > policy.v && FIRST_SETTINGS) };
  const { max_tokens, temperature } = contract.settings;
  if (temperature === null || (policy.v > 2 && allowed.temperature === "default")) allowed.temperature = temperature;
  if (policy.v > 2) allowed.max_tokens ??= max_tokens;
  if (contract.v > 1) allowed.parameters = contract.settings.parameters;
  if (contract.runner && (run.skill || run.skill_withdrawn)) {
    allowed.system_sha256 = run.skill ? await sha256(run.skill) : contract.settings.system_sha256;
    allowed.system_bytes = contract.settings.system_bytes;
  }
  expect(same(contract.settings, allowed), "The contract's settings or skill are not the published ones.");
}

function isAllowedBody(value, path = "") {
  if (value === null || typeof value !== "object") return EXTRA_BODY_PATHS.includes(path.slice(0, -1));
  const isKnown = !Array.isArray(value) && EXTRA_BODY_PATHS.some((known) => known.startsWith(path));
  return isKnown && Object.entries(value).every(([key, part]) => !key.includes("/") && isAllowedBody(part, `${path}${key}/`));
}

function expectChoices(contract, rules) {
  const payers = contract.runner ? (PAYERS[rules?.payer] ?? []) : ["house"];
  expect(payers.includes(contract.payer), "The policy does not allow the contract's payer.");
  if (!rules) return;
  expect(rules.mode === "open" || rules.models.includes(contract.model), "The policy does not allow the contract's model.");
  const pin = rules.pinned_route ?? contract;
  const isOnRoute = contract.engine === pin.engine && contract.upstream_model === pin.upstream_model;
  expect(isOnRoute, "The contract's route is not the pinned one.");
  const sent = { ...contract, ...contract.settings };
  for (const name of FIXED_BY_A_PIN.filter((name) => name in pin)) {
    expect(sent[name] === pin[name], `The contract's ${name} is not the pinned one.`);
  }
}

export async function expectAllowed(contract, policy, run) {
  expect(contract.v === policy.v || (contract.v === 2 && policy.v === 1), "The contract is in another version than its policy.");
  await expectSettings(contract, policy, run);
  expectParameters(contract, policy);
  const llm = policy.judge.llm && { ...policy.judge.llm, ...(contract.v > policy.v && FIRST_LLM) };
  expect(same(contract.judge, { ...policy.judge, llm }), "The contract's judge is not the policy's.");
  const bodies = [contract, llm].map((terms) => JSON.parse(terms?.extra_body ?? "{}"));
  expect(bodies.every((body) => isAllowedBody(body)), "The contract has an extra body that no server may send.");
  expectChoices(contract, policy.challenge);
}
