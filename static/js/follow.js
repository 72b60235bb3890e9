// Keeps a page up to date while it shows an open run, in place, so that focus and scrolling stay put.
//
// data-follow   a part, with an id, whose content is taken from the page as it is now
// data-open     on anything that shows an open run; without one the page is left alone
// data-reload   on a part that is gone once its run has ended, when the whole page is loaded again
// data-source   on that part, a lighter address that has the same parts

const EVERY_MS = 2000;
const parts = () => [...document.querySelectorAll("[data-follow]")];
let [isStale, isAsking, hasStopped] = [false, false, false];

async function follow() {
  if (isAsking || hasStopped || document.hidden || !(isStale || document.querySelector("[data-follow] [data-open]"))) return;
  isAsking = true;
  try {
    await refresh();
  } catch {
    // The network is down, so the next turn asks again.
  }
  isAsking = false;
}

async function refresh() {
  const source = document.querySelector("[data-source]")?.dataset.source ?? location.href;
  const response = await fetch(source, { cache: "no-store", headers: { accept: "text/html" } });
  const isGone = response.redirected || response.status === 404;
  if (!isGone && !response.ok) return;
  const page = new DOMParser().parseFromString(isGone ? "" : await response.text(), "text/html");
  const missing = parts().filter((part) => !page.getElementById(part.id));
  if (missing.some((part) => "reload" in part.dataset)) {
    hasStopped = true;
    location.reload();
  } else if (missing.length) {
    stop(missing[0]);
  } else {
    for (const part of parts()) update(part, page.getElementById(part.id));
    isStale = false;
  }
}

// Only words are compared, since a form's token is new in every answer.
function update(part, fresh) {
  if (part.textContent === fresh.textContent) return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  part.replaceChildren(...fresh.childNodes);
  if (!focused) return;
  const isSame = (each) => each.href === focused.href && each.textContent === focused.textContent;
  [...part.querySelectorAll(focused.localName)].find(isSame)?.focus({ preventScroll: true });
}

// A reload is left to the reader, because the page may hold a live run's outputs.
function stop(part) {
  hasStopped = true;
  const textContent = "This is no longer kept up to date: you were signed out, or it was deleted. Reload the page.";
  part.before(Object.assign(document.createElement("p"), { className: "notice warning", role: "status", textContent }));
}

// Back shows a page as it was, from the browser's memory or from its cache.
function catchUp() {
  isStale = true;
  follow();
}

addEventListener("pageshow", (event) => event.persisted && catchUp());
if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") catchUp();
document.addEventListener("visibilitychange", follow);
setInterval(follow, EVERY_MS);
