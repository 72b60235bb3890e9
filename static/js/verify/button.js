// The Verify buttons. The checks themselves load on the first click.

const numberOrNull = (text) => (text === "" ? null : Number(text));

function claimOf({ dataset }) {
  return {
    runId: dataset.runId,
    model: dataset.model,
    passed: numberOrNull(dataset.passed),
    total: Number(dataset.total),
    scoreBps: numberOrNull(dataset.scoreBps),
    tasksSha256: dataset.tasksSha256 || null, // null under a seal, as the costs are
    costMicroUsd: numberOrNull(dataset.costMicroUsd),
    answerCostMicroUsd: numberOrNull(dataset.answerCostMicroUsd),
    engine: dataset.engine,
    upstreamModel: dataset.upstreamModel,
  };
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button.verify");
  if (!button) return;
  const { verifyInDialog } = await import("./dialog.js");
  if (document.querySelector("dialog.verification")) return; // a double click
  const outcome = await verifyInDialog(claimOf(button));
  if (!outcome) return;
  button.dataset.outcome = outcome;
  button.textContent = { passed: "Verified", failed: "Failed", sealed: "Sealed" }[outcome];
});
