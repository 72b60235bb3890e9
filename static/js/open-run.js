// Keeps the page of a run that is open elsewhere up to date, and reloads it when the run closes.
const POLL_MS = 1000;
const panel = document.querySelector("#open-run");

async function poll() {
  const response = await fetch(panel.dataset.progress).catch(() => null);
  if (response?.status === 404 || response?.redirected) return location.reload();
  if (response?.ok) {
    const run = await response.json();
    if (run.status === "completed" || run.status === "failed") return location.reload();
    panel.querySelector("progress").value = run.scored;
    panel.querySelector("[data-scored]").textContent = run.scored;
    Object.assign(panel.querySelector("[data-waiting]"), { hidden: !run.waiting, textContent: run.waiting?.message ?? "" });
    panel.querySelector("[data-queued]")?.toggleAttribute("hidden", run.status !== "queued");
    document.querySelector("[data-cost]").textContent = run.cost;
    document.querySelector("h1 .badge").textContent = run.status;
  }
  setTimeout(poll, POLL_MS);
}

setTimeout(poll, POLL_MS);
