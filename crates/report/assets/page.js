// What every page has. These files are joined into one script, and share their top-level names.

/**
 * Makes an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * An element that the page's template always has.
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
function the(selector, kind) {
  const element = document.querySelector(selector);
  if (element instanceof kind) return element;
  throw new Error(`the page has no ${selector}`);
}

/**
 * The list that a script sets as its own `data`. A page in a folder may run a script, but fetch nothing.
 * @param {string} src
 * @returns {Promise<unknown[]>}
 */
function load(src) {
  const script = make("script", { src });
  return new Promise((resolve, reject) => {
    script.onload = script.onerror = () => {
      script.remove();
      if ("data" in script && Array.isArray(script.data)) resolve(script.data);
      else reject(new Error(`Cannot load ${src}`));
    };
    document.head.append(script);
  });
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Finds `words` as they are, in any case.
 * @param {string} words
 */
function literal(words, flags = "i") {
  return new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
}

addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches("[data-copy]") && target.previousElementSibling)) return;
  // Over plain HTTP there is no clipboard, and the command is left selected.
  getSelection()?.selectAllChildren(target.previousElementSibling);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent ?? "");
  target.textContent = "Copied";
  setTimeout(() => target.replaceChildren("Copy"), 1500);
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !(search instanceof HTMLInputElement) || event.target === search) return;
  if (event.target instanceof HTMLTextAreaElement) return;
  event.preventDefault();
  search.focus();
  search.select();
});
