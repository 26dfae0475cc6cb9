// After Back or a reload, browsers refill a form by position. A list's rows may have moved by then,
// and a record's values may have changed, so a tick or a value would land where nobody put it.
for (const form of document.querySelectorAll("#changelist-form, .change-form #content form")) {
  form.autocomplete = "off";
}
