// Back may fetch a page again, and the browser then puts back what was typed into it. A form is then sent with
// the stamp that it had before, so that the server knows a resend from a new form, and how old the typing is.
const entry = `stamps ${window.navigation?.currentEntry?.key ?? location.href}`;
const isBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const before = (isBack && JSON.parse(sessionStorage.getItem(entry))) || {};
const marksOf = (form) => [...form.querySelectorAll('input[name="_stamp"], input[data-with-stamp]')];

export function forget() {
  for (const key of Object.keys(before)) delete before[key];
  sessionStorage.removeItem(entry);
}

function keyOf(form) {
  const alike = [...document.forms].filter((each) => each.getAttribute("action") === form.getAttribute("action"));
  return `${form.getAttribute("action")} ${alike.indexOf(form)}`;
}

// A checksum of what can be seen and typed. Secrets are left out, since it is stored.
function contentOf(form) {
  const shown = [...form.elements].filter(({ name, type }) => name && !["hidden", "password", "file", "submit"].includes(type));
  const text = JSON.stringify(shown.map((each) => [each.name, each.value, each.checked]));
  return [...text].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)) | 0, 0);
}

function remember(form, sent) {
  const all = JSON.parse(sessionStorage.getItem(entry)) ?? {};
  all[keyOf(form)] = { marks: marksOf(form).map((mark) => mark.value), sent };
  sessionStorage.setItem(entry, JSON.stringify(all));
}

if (!isBack) forget();

document.addEventListener("input", ({ target: { form } }) => form && !before[keyOf(form)] && remember(form, null));

document.addEventListener(
  "submit",
  ({ target: form }) => {
    const [earlier, content] = [before[keyOf(form)], contentOf(form)];
    // One that was sent, and has been edited since, is a new errand on the page as it is now.
    if (earlier && [null, content].includes(earlier.sent)) {
      for (const [place, mark] of marksOf(form).entries()) mark.value = earlier.marks[place];
    }
    remember(form, content);
  },
  { capture: true },
);

// If the answer is quick, a double click's second half lands on the next page, and on whatever button is there.
document.addEventListener("click", (event) => event.detail > 1 && event.preventDefault(), { capture: true, once: true });
