// The form that takes logs, and the page that explains them.

// A log is sent byte for byte. A text field would turn each CR into a new line, and its form each LF into two bytes.
const pasteField = document.querySelector(".paste textarea");
if (pasteField instanceof HTMLTextAreaElement) {
  let pasted = "";
  pasteField.addEventListener("paste", ({ clipboardData }) => {
    pasted = clipboardData?.getData("text/plain") ?? "";
  });
  pasteField.form?.addEventListener("formdata", ({ formData }) => {
    const isUnchanged = pasted.replace(/\r\n?/g, "\n") === pasteField.value;
    formData.set("log", new Blob([isUnchanged ? pasted : pasteField.value]), "log");
  });
}

/**
 * Puts the log of that explanation on show, in place of the one before.
 * @param {HTMLElement} section
 */
function openPasted(section) {
  const lines = section.querySelector("script");
  if (lines === upload.lines) return;
  upload.lines = lines;
  pieces.clear();
  the("#log h2", HTMLElement).textContent = section.dataset.pasted ?? "";
  the("#log .phases", HTMLElement).replaceChildren(section.querySelector("template")?.content.cloneNode(true) ?? "");
  offerWhatIsLeftOut();
  const words = the("#log input", HTMLInputElement);
  words.value = "";
  words.dispatchEvent(new Event("input"));
}

for (const section of document.querySelectorAll("[data-pasted]")) {
  if (!(section instanceof HTMLElement)) continue;
  if (!upload.lines) openPasted(section);
  section.addEventListener("click", async ({ target }) => {
    if (!(target instanceof HTMLElement && target.matches(".quote button, [name=read]"))) return;
    openPasted(section);
    const place = target.dataset.n ? await goToLine(Number(target.dataset.n)) : log;
    if (!place) return;
    if (place === log) place.scrollIntoView();
    place.tabIndex = -1;
    place.focus({ preventScroll: true });
  });
}
