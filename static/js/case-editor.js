// Adds and removes rows of assertions, and hints at each type's value. Without it the buttons post the form.
const rows = document.querySelector("#assertions");
const add = document.querySelector("#add-assertion");

add.addEventListener("click", (event) => {
  event.preventDefault();
  const row = rows.querySelector("template").content.firstElementChild.cloneNode(true);
  row.querySelector("select").value = "contains";
  showHint(row);
  add.before(row);
  row.querySelector("select").focus();
});

rows.addEventListener("click", (event) => {
  if (!event.target.matches("[data-remove]")) return;
  event.preventDefault();
  event.target.closest(".assertion").remove();
  add.focus();
});

rows.addEventListener("change", (event) => showHint(event.target.closest(".assertion")));

function showHint(row) {
  const hint = rows.querySelector(`[data-type="${row.querySelector("select").value}"]`);
  row.querySelector("[data-hint]").textContent = hint?.querySelector("span").textContent ?? "";
  row.querySelector("textarea").placeholder = hint?.querySelector("code")?.textContent ?? "";
}
