// Sends a pasted log byte for byte. A text field would turn each CR into a new line, and its form each LF into two bytes.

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
