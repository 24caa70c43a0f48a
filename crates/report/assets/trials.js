// The table of trials: a filter and a search over all of them. The address holds the filter, so that it can be shared.

/** @typedef {[position: number | null, verdict: string, source: string, root: string, message: string, signature: string, keywords: string, remark: string]} Row */

const FILTER = "#trials?";
/** A larger table that is being filtered waits for the next key before it loads a running experiment's rows again. */
const MOST_ROWS_KEPT_FRESH = 10_000;

/** @param {Row} row */
function rowElement([position, verdict, source, root, message, , , remark]) {
  const project = make("a", position === null ? {} : { href: `trials/${position}/index.html` }, source);
  const cells = [make("span", { class: `badge ${verdict}` }, verdict), project, root, message];
  const row = make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  if (remark) row.lastElementChild?.append(make("p", { class: "quiet" }, remark));
  return row;
}

/** @param {number} index */
function focusRow(index) {
  const row = document.querySelectorAll("#rows tr")[index];
  const target = row?.querySelector("a[href]") ?? row;
  if (!(target instanceof HTMLElement)) return;
  if (target === row) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

/** The index of the row that has the focus, or -1. */
function focusedRow() {
  return document.activeElement?.closest("tr")?.sectionRowIndex ?? -1;
}

/** @param {URLSearchParams} filter */
function rowTest(filter) {
  const [verdict, root, signature] = ["verdict", "root", "signature"].map((key) => filter.get(key));
  const words = (filter.get("words")?.match(/\S+/g) ?? []).map((word) => literal(word));
  return (/** @type {Row} */ row) =>
    (!verdict || row[1] === verdict) &&
    (!root || (row[3] === root && row[5] === signature)) &&
    words.every((word) => [row[2], row[3], row[4], row[6], row[7]].some((text) => word.test(text)));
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
      const focus = focusedRow();
      the("#rows", HTMLElement).replaceChildren(...found.slice(0, limit).map(rowElement));
      focusRow(focus);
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

  /** Back would find only the page's first rows, and could not return to a place among the others. */
  function rememberThePlace() {
    history.replaceState({ limit, row: focusedRow(), scrollY }, "");
  }

  async function followAddress() {
    const isFiltered = location.hash.startsWith(FILTER);
    /** @type {{limit: number, row: number, scrollY: number} | null} */
    const place = history.state;
    if (!isFiltered && !filter.size && !place) return;
    filter = new URLSearchParams(isFiltered ? location.hash.slice(FILTER.length) : "");
    limit = place?.limit ?? step;
    [verdict.value, words.value] = [filter.get("verdict") ?? "", filter.get("words") ?? ""];
    await show();
    if (place) {
      focusRow(place.row);
      scrollTo(0, place.scrollY);
    } else if (isFiltered) {
      section.scrollIntoView();
      section.focus({ preventScroll: true });
    }
  }

  section.addEventListener("input", () => {
    filter.set("verdict", verdict.value);
    filter.set("words", words.value);
    limit = step;
    history.replaceState(null, "", FILTER + filter);
    show();
  });
  section.addEventListener("click", async ({ target }) => {
    if (!(target instanceof Element)) return;
    if (target.matches("#more button")) {
      const [firstNew, top] = [limit, scrollY];
      limit += 5 * step;
      await show();
      // The browser would keep the button in view, past all the new rows.
      scrollTo(0, top);
      focusRow(firstNew);
    }
    if (target.matches("#more button, #rows a")) rememberThePlace();
  });
  section.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", followAddress);
  // The same link again changes no address.
  addEventListener("click", ({ target }) => {
    if (!(target instanceof Element && target.closest("a")?.href === location.href)) return;
    history.replaceState(null, "");
    followAddress();
  });
  addEventListener("refreshed", () => {
    loading = undefined;
    if (total <= MOST_ROWS_KEPT_FRESH) show();
  });
  followAddress();
}

if (document.getElementById("trials")) setUpTrials(the("#trials", HTMLElement));
