// Back shows a form as it was left, whether the browser kept the page in memory or has fetched it again.
//
// A browser would put the old values into the new page, beside a stamp that says that they are new. The server
// turns that off, and this puts back the whole form instead: its rows, its values and its stamp.

const NOT_KEPT = ["password", "file"];
const ADDED_BY_DJANGO = ".add-row, .inline-deletelink"; // its script adds them again
const account = document.querySelector("script[data-account]").dataset.account;
const entry = `forms ${window.navigation?.currentEntry?.key ?? ""} ${location.href}`;
const isBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const used = new WeakSet();

// A list in the admin is one large form, and is better shown as it is now.
const forms = () => [...document.querySelectorAll('form[method="post"]:not(#changelist-form)')];
const controlsOf = (form) => [...form.querySelectorAll("input, select, textarea")].filter(({ type }) => !NOT_KEPT.includes(type));

function keyOf(form) {
  const alike = forms().filter((each) => each.getAttribute("action") === form.getAttribute("action"));
  return `${form.getAttribute("action")} ${alike.indexOf(form)}`;
}

function copyOf(form) {
  const copy = form.cloneNode(true);
  for (const part of copy.querySelectorAll(ADDED_BY_DJANGO)) part.remove();
  for (const button of copy.querySelectorAll("button")) button.disabled = false; // as during a live run
  return { html: copy.innerHTML, values: controlsOf(form).map(({ value, checked }) => [value, checked]) };
}

function putBack(form, { html, values }) {
  const token = form.elements.csrfmiddlewaretoken.value; // a sign-in since then has replaced the old one
  form.innerHTML = html;
  for (const [place, control] of controlsOf(form).entries()) [control.value, control.checked] = values[place];
  form.elements.csrfmiddlewaretoken.value = token;
  used.add(form);
}

function keep() {
  const kept = forms().filter((form) => used.has(form) || form.querySelector("select, [type=checkbox], [type=radio]"));
  const text = JSON.stringify(Object.fromEntries(kept.map((form) => [keyOf(form), copyOf(form)])));
  sessionStorage.removeItem(entry);
  if (!kept.length || store(text)) return;
  forgetAll(); // there is no room, and the newest page is the likeliest to be wanted
  store(text);
}

// Without its copy, Back shows a form with what is stored now, which is safe too.
function store(text) {
  try {
    sessionStorage.setItem(entry, text);
    return true;
  } catch {
    return false;
  }
}

function forgetAll() {
  sessionStorage.clear();
  sessionStorage.setItem("account", account);
}

// If the answer is quick, a double click's second half lands on the next page, and on whatever button is there.
document.addEventListener("click", (event) => event.detail > 1 && event.preventDefault(), { capture: true, once: true });

// All tabs share this entry, so a sign-out in one makes the others forget their copies too.
localStorage.setItem("account", account);
const isSignedInStill = () => localStorage.getItem("account") === account;
addEventListener("storage", () => isSignedInStill() || forgetAll());
addEventListener("pageshow", ({ persisted }) => persisted && account && !isSignedInStill() && location.reload());

if (sessionStorage.getItem("account") !== account) forgetAll();
const copies = (isBack && JSON.parse(sessionStorage.getItem(entry))) || {};
for (const form of forms()) if (copies[keyOf(form)]) putBack(form, copies[keyOf(form)]);
document.addEventListener("input", ({ target }) => target.form && used.add(target.form));
document.addEventListener("submit", ({ target }) => used.add(target), { capture: true });
// A page that Back takes from memory after a sign-out must not store its account's forms again.
addEventListener("pagehide", () => account && isSignedInStill() && keep());
