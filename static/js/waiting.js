// The waiting page sends its form again after a pause, unless the reader does so first.

const again = document.getElementById("again");
const timer = setTimeout(() => again.click(), again.dataset.seconds * 1000);
again.form.addEventListener("submit", () => clearTimeout(timer));
