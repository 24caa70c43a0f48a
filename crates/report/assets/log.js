// A log: fills its gaps from its pieces, and goes to any line.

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

/**
 * A pasted log's one piece, which is in the page.
 * @type {{lines: Element | null}}
 */
const upload = { lines: null };

/** @param {number} index */
function piece(index) {
  const fetched = async () =>
    upload.lines ? JSON.parse(upload.lines.textContent ?? "") : load(`${log?.dataset.stem}-${index}.js`);
  /** @type {Promise<LineText[]>} */
  const lines = pieces.get(index) ?? fetched();
  pieces.set(index, lines);
  lines.catch(() => pieces.delete(index));
  return lines;
}

/** @param {number} line */
function pieceOf(line) {
  return Math.min(Math.floor((Math.max(line, 1) - 1) / pieceSize), pieceCount - 1);
}

/** @param {number} number */
async function wholeLine(number) {
  const lines = await piece(pieceOf(number));
  return lines[(number - 1) % pieceSize] ?? "";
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
      if (!(next instanceof HTMLElement)) return;
      if (next.matches("a")) next.tabIndex = -1;
      next.focus({ preventScroll: true });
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
  return line;
}

/** The line that the address names, or 0. */
function linkedLine() {
  return Number(/^#L(\d+)$/.exec(location.hash)?.[1] ?? 0);
}

/** Gives a button to all that the page's own markup leaves out. */
function offerWhatIsLeftOut() {
  if (!pieceCount) return;
  for (const { gap, first, last } of gaps()) gap.replaceWith(gapElement(first, last));
  for (const line of document.querySelectorAll("[data-cut]")) {
    offerTheWhole(line, () => wholeLine(Number(line.id.slice(1))));
  }
}

if (log) {
  offerWhatIsLeftOut();
  const followAddress = () => linkedLine() && goToLine(linkedLine());
  addEventListener("hashchange", followAddress);
  // After the browser's own jump, which would put the line at the top, with nothing of what led to it.
  addEventListener("load", () => requestAnimationFrame(followAddress));
}
