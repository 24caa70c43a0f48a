// Searches the whole of a log, with the lines that are folded or not yet on the page.

/** @typedef {{first: number, texts: LineText[]}} Stretch */

/**
 * The log from that line on, a piece at a time.
 * @param {number} from
 * @returns {AsyncGenerator<Stretch>}
 */
async function* stretches(from) {
  if (!pieceCount) {
    yield { first: 1, texts: [...document.querySelectorAll(".lines > div")].map((line) => line.textContent ?? "") };
    return;
  }
  for (let index = pieceOf(from); index < pieceCount; index++) {
    const loading = piece(index);
    if (index + 1 < pieceCount) piece(index + 1);
    yield { first: index * pieceSize + 1, texts: await loading };
  }
}

/**
 * Marks `words` in the lines that are on the page.
 * @param {string} words
 */
function highlight(words) {
  const MOST_MARKS = 5000;
  const [marks, pattern] = [new Highlight(), literal(words, "gi")];
  const current = document.querySelectorAll(".lines > .current");
  for (const part of words ? [...current, ...document.querySelectorAll(".lines")] : []) {
    const texts = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
    for (let text = texts.nextNode(); text && marks.size < MOST_MARKS; text = texts.nextNode()) {
      for (const { index, 0: found } of text.nodeValue?.matchAll(pattern) ?? []) {
        marks.add(
          new StaticRange({
            startContainer: text,
            startOffset: index,
            endContainer: text,
            endOffset: index + found.length,
          }),
        );
      }
    }
  }
  CSS.highlights.set("found", marks);
  return marks;
}

/**
 * @param {number} number
 * @param {string} words
 */
async function goToMatch(number, words) {
  const pattern = literal(words);
  const line = await goToLine(number);
  if (line && pieceCount && !pattern.test(line.textContent ?? "")) {
    showMatch(line, plain(await wholeLine(number)), pattern);
    line.scrollIntoView({ block: "center" });
  }
}

/**
 * A line may be taller than the window.
 * @param {AbstractRange} mark
 */
function bringIntoView(mark) {
  const range = new Range();
  range.setStart(mark.startContainer, mark.startOffset);
  range.setEnd(mark.endContainer, mark.endOffset);
  const { top } = range.getBoundingClientRect();
  if (top < innerHeight / 4 || top > innerHeight * 0.75) scrollBy(0, top - innerHeight / 2);
}

/**
 * `through` is the last line that has been searched, and `work` is what is under way.
 * @param {string} words
 */
function newSearch(words) {
  return { words, lines: /** @type {number[]} */ ([]), at: -1, through: 0, isDone: false, work: Promise.resolve() };
}

function setUpSearch() {
  const [input, output] = [the("#log input", HTMLInputElement), the("#log output", HTMLOutputElement)];
  let search = newSearch("");

  function tell() {
    const { words, lines, at, isDone } = search;
    const place = lines.length ? `${(at + 1).toLocaleString("en")} of ${counted(lines.length, "line")}` : "";
    output.value = words && (isDone ? place || "No match" : `${place} …`);
  }

  /** @param {number} by */
  async function step(by) {
    const { lines, words } = search;
    if (!lines.length) return;
    search.at = (search.at + by + lines.length) % lines.length;
    tell();
    const line = lines[search.at] ?? 0;
    if (hasAddress) history.replaceState(null, "", `#L${line}`);
    await goToMatch(line, words);
    if (words !== search.words) return;
    // The current line's marks come first.
    const [mark] = highlight(words);
    if (mark) bringIntoView(mark);
  }

  /**
   * Searches a stretch, in place of whatever was found from its start on.
   * @param {Stretch} stretch
   */
  async function take({ first, texts }) {
    const pattern = literal(search.words);
    search.lines = search.lines.filter((line) => line < first);
    for (const [place, text] of texts.entries()) {
      if (pattern.test(plain(text))) search.lines.push(first + place);
    }
    search.through = first + texts.length - 1;
    search.at = Math.min(search.at, search.lines.length - 1);
    if (search.at < 0) await step(1);
    tell();
  }

  /** @param {typeof search} mine */
  async function readOn(mine) {
    for await (const stretch of stretches(mine.through)) {
      if (search !== mine) return;
      await take(stretch);
    }
    mine.isDone = true;
    tell();
  }

  /** @param {(mine: typeof search) => Promise<void>} task */
  function queue(task) {
    const mine = search;
    if (!mine.words) return;
    mine.work = mine.work
      .then(() => (search === mine ? task(mine) : undefined))
      .catch((error) => output.replaceChildren(String(error)));
  }

  input.oninput = () => {
    search = newSearch(input.value);
    tell();
    highlight(search.words);
    queue(readOn);
  };
  addEventListener("grown", (event) => {
    if (!(event instanceof CustomEvent)) return;
    /** @type {Stretch} */
    const added = event.detail;
    queue(async (mine) => {
      // Of a flood, only the end is sent.
      if (added.first > mine.through + 1) await readOn(mine);
      else await take(added);
      if (search === mine) highlight(mine.words);
    });
  });
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    step(event.shiftKey ? -1 : 1);
  };
  the("#log [name=back]", HTMLElement).onclick = () => step(-1);
  the("#log [name=on]", HTMLElement).onclick = () => step(1);
}

if (log) setUpSearch();
