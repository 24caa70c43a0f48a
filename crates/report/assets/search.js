// Searches the whole of a log, with the lines that are folded or not yet on the page.

/**
 * The numbers of the lines that match, a piece at a time.
 * @param {RegExp} pattern
 */
async function* matchingLines(pattern) {
  if (!pieceCount) {
    const lines = [...document.querySelectorAll(".lines > div")];
    yield lines.filter((line) => pattern.test(line.textContent ?? "")).map((line) => Number(line.id.slice(1)));
  }
  for (let index = 0; index < pieceCount; index++) {
    const loading = piece(index);
    if (index + 1 < pieceCount) piece(index + 1);
    const found = [];
    for (const [place, text] of (await loading).entries()) {
      if (pattern.test(typeof text === "string" ? text : text.map(([, run]) => run).join(""))) {
        found.push(index * pieceSize + place + 1);
      }
    }
    yield found;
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
}

function setUpSearch() {
  const [input, output] = [the("#log input", HTMLInputElement), the("#log output", HTMLOutputElement)];
  let search = { words: "", lines: /** @type {number[]} */ ([]), at: -1, isDone: true };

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
    history.replaceState(null, "", `#L${line}`);
    await goToLine(line);
    if (words === search.words) highlight(words);
  }

  async function start() {
    const mine = { words: input.value, lines: /** @type {number[]} */ ([]), at: -1, isDone: false };
    search = mine;
    tell();
    highlight(mine.words);
    for await (const found of mine.words ? matchingLines(literal(mine.words)) : []) {
      if (search !== mine) return;
      mine.lines = mine.lines.concat(found);
      if (mine.at < 0) await step(1);
      tell();
    }
    mine.isDone = true;
    tell();
  }

  input.oninput = () => start().catch((error) => output.replaceChildren(String(error)));
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    step(event.shiftKey ? -1 : 1);
  };
  the("#log [name=back]", HTMLElement).onclick = () => step(-1);
  the("#log [name=on]", HTMLElement).onclick = () => step(1);
}

if (log) setUpSearch();
