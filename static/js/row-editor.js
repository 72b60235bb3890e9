// Adds, removes and moves turns, calls and tools in place. Without this script each button posts the form.
let lastKey = Date.now(); // above any key that an earlier showing of the form gave out

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[name=edit]");
  if (!button || event.defaultPrevented) return;
  const [verb, name, role] = button.value.split(" ");
  const list = button.form.querySelector(`[data-rows="${name}"]`);
  const row = button.closest("[data-row]");
  if (verb === "add" && list) add(list, role);
  else if (verb === "remove" && row) remove(row);
  else if (verb === "up" && row) row.after(row.previousElementSibling ?? "");
  else if (verb === "down" && row) row.before(row.nextElementSibling ?? "");
  else return;
  event.preventDefault();
});

function add(list, role) {
  const pattern = list.nextElementSibling;
  const copy = pattern.content.cloneNode(true);
  rename(copy, pattern.dataset.key, `n${++lastKey}`);
  if (role) copy.querySelector("[data-role]").value = role;
  list.append(copy);
  list.lastElementChild.querySelector("[data-first]").focus();
}

function rename(fragment, from, to) {
  for (const element of fragment.querySelectorAll("*")) {
    for (const attribute of element.attributes) attribute.value = attribute.value.replaceAll(from, to);
    if (element.content) rename(element.content, from, to);
  }
}

function remove(row) {
  const list = row.parentElement;
  row.remove();
  list.parentElement.querySelector(":scope > button, :scope > .actions > button").focus();
}
