// The cases of a live run. Outputs exist only here, in this tab's memory, and are only ever set as text.
const CASES_AT_A_TIME = 100;
const ENDINGS = { length: "truncated", content_filter: "filtered" };
const list = document.querySelector("#results");
const more = document.querySelector("#more");
const failuresOnly = document.querySelector("#failures-only");
const template = document.querySelector("#result").content.firstElementChild;

let results = [];
let articles = new Map();
let limit = CASES_AT_A_TIME;

export function clear(total) {
  [results, articles, limit] = [[], new Map(), CASES_AT_A_TIME];
  failuresOnly.checked ||= total > CASES_AT_A_TIME;
  draw();
}

export function add(result) {
  results[result.index] = result;
}

// Cases that are shown already stay in place, so that a reader keeps their selection while more arrive.
export function draw() {
  const wanted = results.filter((result) => !(failuresOnly.checked && result.passed));
  const shown = new Set(wanted.slice(0, limit).map(articleFor));
  for (const article of [...list.children]) if (!shown.has(article)) article.remove();
  let next = list.firstElementChild;
  for (const article of shown) {
    if (article === next) next = next.nextElementSibling;
    else list.insertBefore(article, next);
  }
  more.hidden = wanted.length <= limit;
}

function articleFor(result) {
  if (articles.has(result.index)) return articles.get(result.index);
  const article = template.cloneNode(true);
  article.querySelector("[data-index]").textContent = `Case ${result.index + 1}`;
  article.querySelector(".badge").textContent = result.passed ? "Passed" : "Failed";
  article.querySelector(".badge").classList.add(result.passed ? "good" : "bad");
  const ending = article.querySelector("[data-ending]");
  if (result.finish_reason in ENDINGS) ending.textContent = ENDINGS[result.finish_reason];
  else ending.remove();
  article.querySelector("[data-input]").textContent = result.input;
  article.querySelector("[data-output]").textContent = result.output ?? "";
  article.querySelector("[data-output]").classList.toggle("absent", result.output === null);
  article.querySelector("ul").append(...result.failed_assertions.map(itemFor));
  articles.set(result.index, article);
  return article;
}

function itemFor({ type, shown }) {
  const item = document.createElement("li");
  item.append(Object.assign(document.createElement("b"), { textContent: type }));
  for (const textContent of shown) {
    item.append(" ", Object.assign(document.createElement("code"), { textContent, className: "text" }));
  }
  return item;
}

failuresOnly.addEventListener("change", draw);
more.addEventListener("click", () => {
  limit += CASES_AT_A_TIME;
  draw();
});
