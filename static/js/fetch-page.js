// One of this site's pages, parsed, to take parts from. Null if it could not be had.
export async function fetchPage(url) {
  const response = await fetch(url).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => null) : null;
  return html === null ? null : new DOMParser().parseFromString(html, "text/html");
}
