// A log: fills its gaps from its pieces, and goes to any line.

/** @typedef {string | [classes: string, text: string][]} LineText */

const LINES_AT_A_TIME = 500;
const AROUND_A_LINE = 25;

const log = document.getElementById("log");
let pieceCount = Number(log?.dataset.pieces ?? 0);
const pieceSize = Number(log?.dataset.pieceSize);
/** @type {Map<number, Promise<LineText[]>>} */
const pieces = new Map();

/**
 * A running log has grown, so its pieces are out of date.
 * @param {number} lines
 */
function lengthen(lines) {
  pieces.clear();
  pieceCount = Math.max(Math.ceil(lines / pieceSize), 1);
}

/** @param {number} index */
function piece(index) {
  const whole = document.getElementById("whole");
  const fetched = async () => (whole ? JSON.parse(whole.textContent ?? "") : load(`${log?.dataset.stem}-${index}.js`));
  /** @type {Promise<LineText[]>} */
  const lines = pieces.get(index) ?? fetched();
  pieces.set(index, lines);
  lines.catch(() => pieces.delete(index));
  return lines;
}

/**
 * @param {number} number
 * @param {LineText} text
 */
function lineElement(number, text) {
  const runs = typeof text === "string" ? [text] : text.map(([classes, run]) => make("span", { class: classes }, run));
  return make(
    "div",
    { id: `L${number}` },
    make("a", { href: `#L${number}`, "data-n": number, tabindex: -1 }),
    ...runs,
    "\n",
  );
}

/**
 * @param {number} first
 * @param {number} last
 */
function gapElement(first, last) {
  /** @type {(label: string, from: number, to: number) => HTMLElement} */
  const button = (label, from, to) => {
    const element = make("button", { type: "button" }, label);
    element.onclick = async () => {
      await reveal(from, to);
      // The button has gone. Its like in what is left of the gap takes the focus, else the first new line.
      const like = `.gap[data-first="${to + 1}"] button, .gap[data-last="${from - 1}"] button:last-child`;
      const next = log?.querySelector(like) ?? document.querySelector(`#L${from} a`);
      if (next instanceof HTMLElement) next.focus({ preventScroll: true });
    };
    return element;
  };
  const size = make("span", {}, counted(last - first + 1, "line"));
  const parts =
    last - first < 2 * LINES_AT_A_TIME
      ? [size, button("Show", first, last)]
      : [
          button("↓ Next", first, first + LINES_AT_A_TIME - 1),
          size,
          button("↑ Previous", last - LINES_AT_A_TIME + 1, last),
        ];
  return make("p", { class: "gap", "data-first": first, "data-last": last }, ...parts);
}

function gaps() {
  return [...document.querySelectorAll(".gap")].map((gap) => ({
    gap,
    first: Number(gap.getAttribute("data-first")),
    last: Number(gap.getAttribute("data-last")),
  }));
}

/**
 * Puts these lines on the page, as far as the log has them.
 * @param {number} from
 * @param {number} to
 */
async function reveal(from, to) {
  const overlapping = () => gaps().filter(({ first, last }) => first <= to && last >= from);
  if (!pieceCount || !overlapping().length) return;
  const pieceOf = (/** @type {number} */ line) =>
    Math.min(Math.floor((Math.max(line, 1) - 1) / pieceSize), pieceCount - 1);
  const indexes = [...new Set([pieceOf(from), pieceOf(to)])];
  const lines = (await Promise.all(indexes.map(piece))).flat();
  const offset = pieceOf(from) * pieceSize + 1;
  for (const { gap, first, last } of overlapping()) {
    const [start, end] = [Math.max(first, from), Math.min(last, to)];
    gap.replaceWith(
      ...(start > first ? [gapElement(first, start - 1)] : []),
      ...lines.slice(start - offset, end - offset + 1).map((text, index) => lineElement(start + index, text)),
      ...(end < last ? [gapElement(end + 1, last)] : []),
    );
  }
}

/** @param {number} number */
async function goToLine(number) {
  if (!document.getElementById(`L${number}`)) await reveal(number - AROUND_A_LINE, number + AROUND_A_LINE);
  const line = document.getElementById(`L${number}`);
  log?.querySelector(".current")?.classList.remove("current");
  line?.classList.add("current");
  line?.closest("details")?.setAttribute("open", "");
  line?.scrollIntoView({ block: "center" });
}

if (log) {
  if (pieceCount) for (const { gap, first, last } of gaps()) gap.replaceWith(gapElement(first, last));
  const followAddress = () => /^#L\d+$/.test(location.hash) && goToLine(Number(location.hash.slice(2)));
  addEventListener("hashchange", followAddress);
  // After the browser's own jump, which would put the line at the top, with nothing of what led to it.
  addEventListener("load", () => requestAnimationFrame(followAddress));
}
