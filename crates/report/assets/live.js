// Keeps a served page up to date, over server-sent events.

const MOST_LIVE_LINES = 5000;
const FOCUSABLE = "a[href], button, summary";

/** The markup that each live part last came with. */
const lastFetched = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

/** Fetches this page again, and takes the parts that changed. What was unfolded or in focus stays so. */
async function refresh() {
  const response = await fetch(location.pathname + location.search);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.outerHTML === lastFetched.get(part.id)) continue;
    lastFetched.set(part.id, fresh.outerHTML);
    for (const { id } of part.querySelectorAll("details[open]")) page.getElementById(id)?.setAttribute("open", "");
    const focus = [...part.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement ?? part);
    part.replaceWith(fresh);
    const successor = fresh.querySelectorAll(FOCUSABLE)[focus];
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
    dispatchEvent(new Event("refreshed"));
  }
}

function isAtTheEnd() {
  return the("#log .lines", HTMLElement).getBoundingClientRect().bottom < innerHeight + 40;
}

/** A reader who has picked a line or scrolled up is left there. */
function isFollowing() {
  return !location.hash && isAtTheEnd();
}

function letGoOfTheLine() {
  history.replaceState(null, "", location.pathname + location.search);
  document.querySelector(".lines > .current")?.classList.remove("current");
}

/** A reader who is done with a line follows the log again. */
function setUpFollowing() {
  the("#log [name=follow]", HTMLElement).onclick = () => {
    letGoOfTheLine();
    the("#log .lines", HTMLElement).lastElementChild?.scrollIntoView({ block: "nearest" });
  };
  const words = the("#log input", HTMLInputElement);
  words.addEventListener("input", () => words.value || letGoOfTheLine());
  addEventListener("scrollend", () => {
    const line = document.querySelector(".lines > .current");
    if (line && line.getBoundingClientRect().bottom < 0 && isAtTheEnd()) letGoOfTheLine();
  });
}

/** Whether the line that the page was opened at has come. */
let hasReachedItsLine = false;

/**
 * A running log's lines come after its page, and come again with each new connection.
 * @param {number} lastLine
 */
function keepToTheLinkedLine(lastLine) {
  const number = linkedLine();
  if (!number) return;
  if (number > lastLine) {
    hasReachedItsLine = false;
    return;
  }
  const line = document.getElementById(`L${number}`);
  if (line && hasReachedItsLine) line.classList.add("current");
  else goToLine(number).catch(console.warn);
  hasReachedItsLine = true;
}

/** @param {{round: number, first: number, lines: LineText[], drawing?: LineText}} added */
function grow({ round, first, lines, drawing }) {
  if (round !== Number(log?.dataset.running)) return;
  const [list, follows] = [the("#log .lines", HTMLElement), isFollowing()];
  const all = drawing === undefined ? lines : [...lines, drawing];
  const start = first + Math.max(all.length - MOST_LIVE_LINES, 0);
  const lastOf = (/** @type {Element | null} */ part) =>
    Number(part?.getAttribute("data-last") ?? part?.id.slice(1) ?? 0);
  // The line that was being drawn goes, and so does what a new connection sends again.
  while (lastOf(list.lastElementChild) >= first) list.lastElementChild?.remove();
  const next = lastOf(list.lastElementChild) + 1;
  if (next < start) list.append(gapElement(next, start - 1));
  list.append(...all.slice(start - first).map((text, index) => lineElement(start + index, text)));
  if (follows && list.childElementCount > MOST_LIVE_LINES) {
    const dropped = [...list.children].slice(0, -MOST_LIVE_LINES);
    for (const part of dropped) part.remove();
    list.prepend(gapElement(1, lastOf(dropped.at(-1) ?? null)));
  }
  lengthen(first + all.length - 1);
  if (follows) list.lastElementChild?.scrollIntoView({ block: "nearest" });
  keepToTheLinkedLine(first + all.length - 1);
  dispatchEvent(new CustomEvent("grown", { detail: { first, texts: all } }));
}

/** Goes on to the next round, or opens the finished one at the line that was in the middle of the window. */
function leaveRound() {
  if (isFollowing()) return location.replace("index.html");
  const middle = [...document.querySelectorAll(".lines > div")].find(
    (line) => line.getBoundingClientRect().bottom > innerHeight / 2,
  );
  if (middle && !location.hash) history.replaceState(null, "", `#${middle.id}`);
  history.scrollRestoration = "manual";
  location.reload();
}

/** @param {boolean} isLost */
function showContact(isLost) {
  the("#lost", HTMLElement).hidden = !isLost;
  if (!isLost) return;
  for (const badge of document.querySelectorAll("[data-live] .badge.running")) badge.textContent = "unknown";
  lastFetched.clear();
}

/** @param {string} address */
function follow(address) {
  const events = new EventSource(address);
  const round = Number(log?.dataset.running);
  let [refreshing, isQueued] = [Promise.resolve(), false];
  events.addEventListener("error", () => showContact(true));
  events.addEventListener("lines", ({ data }) => grow(JSON.parse(data)));
  events.addEventListener("change", ({ data }) => {
    showContact(false);
    if (round && JSON.parse(data).running !== round) return leaveRound();
    if (isQueued) return;
    // One at a time, so that an older answer never overwrites a newer one.
    isQueued = true;
    refreshing = refreshing.then(() => {
      isQueued = false;
      return refresh().catch(console.warn);
    });
  });
  return events;
}

// `index.html` is whichever round is the latest, so a link made from it would later lead elsewhere.
const ownAddress = document.getElementById("state")?.dataset.address;
if (ownAddress) history.replaceState(null, "", ownAddress + location.hash);

if (log?.dataset.running) setUpFollowing();

const eventsAddress = document.body.dataset.events;
if (eventsAddress) {
  /** @type {EventSource | undefined} */
  let events;
  // A browser opens only six connections to a server, so a hidden tab gives its own up.
  const listen = () => {
    events?.close();
    events = document.hidden ? undefined : follow(eventsAddress);
    // A browser tries again by itself only where the connection broke, and not after a refusal such as "busy".
    events?.addEventListener("error", () => events?.readyState === EventSource.CLOSED && setTimeout(listen, 5000));
  };
  document.addEventListener("visibilitychange", listen);
  listen();
}
