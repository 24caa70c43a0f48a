// Keeps a served page up to date, over server-sent events.

const MOST_LIVE_LINES = 5000;
const FOCUSABLE = "a[href], button, summary";

/** The markup that each live part last came with. */
const lastFetched = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

/** Fetches this page again, and takes the parts that changed. What was unfolded or in focus stays so. */
async function refresh() {
  const response = await fetch(location.pathname);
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

/** @param {{first: number, lines: LineText[]}} added */
function grow({ first, lines }) {
  const list = the("#log .lines", HTMLElement);
  const isFollowing = list.getBoundingClientRect().bottom < innerHeight + 40;
  const skipped = Math.max(lines.length - MOST_LIVE_LINES, 0);
  if (list.lastElementChild?.id !== `L${first + skipped - 1}`) list.replaceChildren();
  list.append(...lines.slice(skipped).map((text, index) => lineElement(first + skipped + index, text)));
  for (let extra = list.childElementCount - MOST_LIVE_LINES; extra > 0; extra--) list.firstElementChild?.remove();
  if (isFollowing) list.lastElementChild?.scrollIntoView({ block: "nearest" });
}

/** @param {string} address */
function follow(address) {
  const events = new EventSource(address);
  const round = Number(log?.dataset.running);
  let [refreshing, isQueued] = [Promise.resolve(), false];
  events.addEventListener("lines", ({ data }) => grow(JSON.parse(data)));
  events.addEventListener("change", ({ data }) => {
    if (round && JSON.parse(data).running !== round) location.replace("index.html");
    if (round || isQueued) return;
    // One at a time, so that an older answer never overwrites a newer one.
    isQueued = true;
    refreshing = refreshing.then(() => {
      isQueued = false;
      return refresh().catch(console.warn);
    });
  });
  return events;
}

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
