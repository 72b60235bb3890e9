// Shows each step of a verification as it runs. Whatever the server sent is written as text, never as markup.

import { missingCrypto } from "./crypto.js";
import { Mismatch, NewerFormat, Unreachable } from "./evidence.js";
import { SEALED_STEPS } from "./sealed.js";
import { STEPS } from "./steps.js";

const STATES = { waiting: "Waiting", running: "Checking", passed: "Passed", failed: "Failed", skipped: "Not checked" };
const UPGRADE = "This page’s script is older than that format. Reload the page, or use the newest auditor.";
const TOO_OLD = "Nothing was checked: this browser is too old for the script. Update it, or use the command below.";
const LIMITS =
  "This does not show that no run was hidden, that the keys are in the public log, or that a signed verdict is " +
  "true; and this script came from the server that it checks. To check the log and the whole board with your " +
  "own copy of the auditor:";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function stepLine(title) {
  const state = element("span", "state");
  const detail = element("span", "detail");
  const item = element("li", "", state, element("strong", "", title), detail);
  const show = (name, text = "") => {
    item.dataset.state = name;
    state.textContent = STATES[name];
    detail.textContent = text;
  };
  show("waiting");
  return { item, show };
}

function openDialog(claim, lines, status) {
  const close = element("button", "small", "Close");
  const dialog = element(
    "dialog",
    "verification",
    element("div", "heading", element("h2", "", `Verify ${claim.model || "this run"}`), close),
    status,
    element("ol", "", ...lines.map((line) => line.item)),
    element("p", "muted", LIMITS),
    element("pre", "", `sable audit ${location.origin}`),
  );
  dialog.setAttribute("aria-label", "Verification");
  close.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

const stepsFor = (claim) => (claim.tasksSha256 ? STEPS : SEALED_STEPS);

async function runSteps(evidence, lines, say) {
  let detail;
  for (const [index, step] of stepsFor(evidence.claim).entries()) {
    const line = lines[index];
    line.show("running");
    try {
      detail = await step.check(evidence, (progress) => line.show("running", progress));
    } catch (error) {
      if (error instanceof Unreachable) {
        line.show("skipped");
        say("warning", `Not checked: the check could not finish, so it shows nothing either way. ${error.message}`);
        return evidence.signal.aborted ? null : "unchecked";
      }
      if (error instanceof NewerFormat) {
        line.show("skipped", error.message);
        say("warning", `Incomplete (newer_format), so it shows nothing either way. ${error.message} ${UPGRADE}`);
        return "unchecked";
      }
      const cause = error instanceof Mismatch ? error.message : "The server's evidence is malformed.";
      line.show("failed", cause);
      say("bad", `Not verified. ${cause}`);
      return "failed";
    }
    line.show("passed", detail);
  }
  if (!evidence.claim.tasksSha256) {
    say("warning", `Sealed: committed, but not yet checked. The tasks and receipts are secret until ${evidence.until}.`);
    return "sealed";
  }
  say("good", `Verified in your browser. ${detail}`);
  return "passed";
}

/** Resolves to "passed", "failed", "sealed" or "unchecked", or to null if the reader closed the dialog first. */
export async function verifyInDialog(claim) {
  const lines = stepsFor(claim).map((step) => stepLine(step.title));
  const status = element("p", "notice info", "Checking in your browser…");
  status.setAttribute("role", "status");
  const say = (tone, text) => {
    status.className = `notice ${tone}`;
    status.textContent = text;
  };
  const stop = new AbortController();
  openDialog(claim, lines, status).addEventListener("close", () => stop.abort());
  const missing = (await missingCrypto()) ?? (Map.groupBy && AbortSignal.any ? null : TOO_OLD);
  if (missing) say("warning", missing);
  const outcome = missing ? "unchecked" : await runSteps({ claim, signal: stop.signal }, lines, say);
  for (const line of lines) if (line.item.dataset.state === "waiting") line.show("skipped");
  return outcome;
}
