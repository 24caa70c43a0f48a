// The table of trials: a filter and a search over all of them. The address holds the filter, so that it can be shared.

/** @typedef {[position: number | null, verdict: string, source: string, root: string, message: string, signature: string, keywords: string]} Row */

const FILTER = "#trials?";
/** A larger table that is being filtered waits for the next key before it loads a running experiment's rows again. */
const MOST_ROWS_KEPT_FRESH = 10_000;

/** @param {Row} row */
function rowElement([position, verdict, source, root, message]) {
  const project = make("a", position === null ? {} : { href: `trials/${position}/index.html` }, source);
  const cells = [make("span", { class: `badge ${verdict}` }, verdict), project, root, message];
  return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
}

/** @param {URLSearchParams} filter */
function rowTest(filter) {
  const [verdict, root, signature] = ["verdict", "root", "signature"].map((key) => filter.get(key));
  const words = (filter.get("words")?.match(/\S+/g) ?? []).map((word) => literal(word));
  return (/** @type {Row} */ row) =>
    (!verdict || row[1] === verdict) &&
    (!root || (row[3] === root && row[5] === signature)) &&
    words.every((word) => word.test(row[2]) || word.test(row[3]) || word.test(row[4]) || word.test(row[6]));
}

/** @param {HTMLElement} section */
function setUpTrials(section) {
  const [verdict, words] = [the("#trials select", HTMLSelectElement), the("#trials input", HTMLInputElement)];
  const step = Number(section.dataset.step);
  /** @type {Promise<Row[]> | undefined} */
  let loading;
  let [filter, limit, total] = [new URLSearchParams(), step, Infinity];
  const allRows = () => (loading ??= /** @type {Promise<Row[]>} */ (load("trials.js")));

  async function show() {
    for (const part of section.querySelectorAll("[data-live]")) part.removeAttribute("data-live");
    const shown = the("#shown", HTMLElement);
    try {
      const rows = await allRows();
      const found = rows.filter(rowTest(filter));
      total = rows.length;
      the("#rows", HTMLElement).replaceChildren(...found.slice(0, limit).map(rowElement));
      the("#more", HTMLElement).hidden = found.length <= limit;
      shown.replaceChildren(
        found.length < total ? `${found.length.toLocaleString("en")} of ` : "",
        counted(total, "trial"),
      );
      if (filter.has("root"))
        shown.append(` · one cause in ${filter.get("root")} · `, make("a", { href: FILTER }, "clear"));
    } catch (error) {
      loading = undefined;
      shown.textContent = String(error);
    }
  }

  async function followAddress() {
    const isFiltered = location.hash.startsWith(FILTER);
    if (!isFiltered && !filter.size) return;
    [filter, limit] = [new URLSearchParams(isFiltered ? location.hash.slice(FILTER.length) : ""), step];
    [verdict.value, words.value] = [filter.get("verdict") ?? "", filter.get("words") ?? ""];
    await show();
    if (!isFiltered) return;
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  }

  section.addEventListener("input", () => {
    filter.set("verdict", verdict.value);
    filter.set("words", words.value);
    limit = step;
    history.replaceState(null, "", FILTER + filter);
    show();
  });
  section.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element && target.matches("#more button"))) return;
    limit += 5 * step;
    show();
  });
  section.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", followAddress);
  // The same link again changes no address.
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")?.href === location.href) followAddress();
  });
  addEventListener("refreshed", () => {
    loading = undefined;
    if (total <= MOST_ROWS_KEPT_FRESH) show();
  });
  followAddress();
}

if (document.getElementById("trials")) setUpTrials(the("#trials", HTMLElement));
