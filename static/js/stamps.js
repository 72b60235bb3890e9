// Back may fetch a page again, and the browser then puts back what was typed into it. The forms get back
// their stamps too, so that the server knows a resend from a new form, and knows how old the typing is.
const entry = `stamps ${window.navigation?.currentEntry?.key ?? location.href}`;
const stamps = () => [...document.querySelectorAll('input[name="_stamp"]')];
const actionOf = (stamp) => stamp.form.getAttribute("action") ?? "";

export const forget = () => sessionStorage.removeItem(entry);

function remember() {
  sessionStorage.setItem(entry, JSON.stringify(Object.fromEntries(stamps().map((each) => [actionOf(each), each.value]))));
}

if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
  const earlier = JSON.parse(sessionStorage.getItem(entry)) ?? {};
  for (const stamp of stamps()) stamp.value = earlier[actionOf(stamp)] ?? stamp.value;
} else {
  forget();
}
document.addEventListener("input", remember);
document.addEventListener("submit", remember, { capture: true });

// If the answer is quick, a double click's second half lands on the next page, and on whatever button is there.
document.addEventListener("click", (event) => event.detail > 1 && event.preventDefault(), { capture: true, once: true });
