// Follows an open run's page in place, so that focus and scrolling stay put, and reloads it once the run closes.

const EVERY_MS = 2000;

async function refresh() {
  const response = await fetch(location.pathname, { cache: "no-store" }).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const progress = page.getElementById("progress");
  const shown = document.getElementById("progress");
  if (!progress) location.reload();
  else if (progress.textContent !== shown.textContent) shown.replaceWith(progress);
}

async function follow() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(follow, EVERY_MS);
  }
}

setTimeout(follow, EVERY_MS);
