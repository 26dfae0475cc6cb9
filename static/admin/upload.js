// Shows the streamed reply in place, so that the file stays chosen between preview and import.
const form = document.getElementById("upload");
const outcome = document.getElementById("outcome");
let isBusy = false;

form.addEventListener("input", () => isBusy || outcome.replaceChildren());
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy) return;
  if (form.elements.file.files[0].size > form.dataset.maxBytes) {
    outcome.textContent = `The file is over ${form.dataset.maxBytes / 1e6} MB. Split it into smaller ones.`;
    return;
  }
  const body = new FormData(form, event.submitter);
  isBusy = true;
  outcome.textContent = "Sending the file…";
  try {
    await show(await fetch(form.action, { method: "POST", body }));
  } catch {
    outcome.textContent =
      "There was no answer. Reload this page and choose the file again: importing it twice does no harm.";
  } finally {
    isBusy = false;
  }
});

async function show(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let html = "";
  let found = null;
  for (let piece; !(piece = await reader.read()).done; ) {
    html += piece.value;
    found = new DOMParser().parseFromString(html, "text/html").getElementById("outcome");
    if (found?.lastElementChild) outcome.replaceChildren(found.lastElementChild);
  }
  if (!found) throw new Error("The reply is not the upload page.");
}
