// One line of a log, as log.html makes it.

/** @typedef {string | [classes: string, text: string][]} LineText */

const LONGEST_LINE = 4096;
const AROUND_A_MATCH = 400;

/** A pasted log is not kept, so no address leads back to it. */
const hasAddress = !document.querySelector("[data-pasted]");

/** @param {LineText} text */
function plain(text) {
  return typeof text === "string" ? text : text.map(([, run]) => run).join("");
}

/**
 * @param {number} number
 * @param {LineText} text
 */
function lineElement(number, text) {
  const link = make("a", { "data-n": number });
  if (hasAddress) {
    link.href = `#L${number}`;
    link.tabIndex = -1;
  }
  const line = make("div", { id: `L${number}` }, link);
  if (plain(text).length > LONGEST_LINE) showPart(line, plain(text), 0, LONGEST_LINE);
  else showWhole(line, text);
  return line;
}

/**
 * @param {Element} line
 * @param {LineText} text
 */
function showWhole(line, text) {
  const runs = typeof text === "string" ? [text] : text.map(([classes, run]) => make("span", { class: classes }, run));
  line.replaceChildren(line.firstElementChild ?? "", ...runs, "\n");
}

/**
 * @param {Element} line
 * @param {string} text
 * @param {number} start
 * @param {number} end
 */
function showPart(line, text, start, end) {
  const before = start > 0 ? "… " : "";
  const after = end < text.length ? " …" : "";
  showWhole(line, before + text.slice(Math.max(start, 0), end) + after);
  offerTheWhole(line, async () => text);
}

/**
 * Shows the part of a cut line that matches.
 * @param {Element} line
 * @param {string} text
 * @param {RegExp} pattern
 */
function showMatch(line, text, pattern) {
  const found = pattern.exec(text);
  if (found) showPart(line, text, found.index - AROUND_A_MATCH, found.index + found[0].length + AROUND_A_MATCH);
}

/**
 * @param {Element} line
 * @param {() => Promise<LineText>} whole
 */
function offerTheWhole(line, whole) {
  // The style sheet shows the label, so that it is neither copied nor searched.
  const button = make("button", { type: "button", class: "rest", "aria-label": "Show the whole line" });
  button.onclick = async () => showWhole(line, await whole());
  line.append(button);
}
