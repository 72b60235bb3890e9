// Keeps the table of variants up to date while any of their runs is open.
import { fetchPage } from "./fetch-page.js";

const POLL_MS = 2000;

async function poll() {
  const fresh = (await fetchPage(location.href))?.getElementById("sides");
  const shown = document.getElementById("sides");
  if (fresh && !fresh.isEqualNode(shown)) shown.replaceWith(fresh);
  if (!fresh || "running" in fresh.dataset) setTimeout(poll, POLL_MS);
}

setTimeout(poll, POLL_MS);
