// @ts-check
// Conveniences only: every page works without them.
"use strict";

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(selector, type) {
  return [...document.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? [found] : []));
}

/** @param {HTMLFormElement} form */
function enhancePasteForm(form) {
  const [text] = all(".paste textarea", HTMLTextAreaElement);
  const [file] = all(".paste [type=file]", HTMLInputElement);

  // What the server would refuse is better never sent: files and long texts cannot be given back.
  const checkInput = () => {
    const size = [...(file.files ?? [])].reduce((sum, it) => sum + it.size, 0) || text.value.length;
    const limit = Number(form.dataset.maxBytes);
    // Files replace a text that the server put here, but not one that was just typed.
    const hasBoth = file.files?.length && text.value.trim() && text.value !== text.defaultValue;
    const overLimit = size > limit ? `This is over the limit of ${limit / 2 ** 20} MiB.` : "";
    text.setCustomValidity(hasBoth ? "Paste a text or choose files, but not both." : overLimit);
  };
  form.addEventListener("input", checkInput);

  for (const button of all("[data-sample]", HTMLButtonElement)) {
    button.hidden = text.value !== "";
    text.addEventListener("input", () => (button.hidden = text.value !== ""));
    button.addEventListener("click", () => {
      text.value = button.dataset.sample ?? "";
      button.hidden = true;
      text.focus();
    });
  }
  document.addEventListener("dragover", (event) => {
    if (event.dataTransfer?.types.includes("Files")) {
      event.preventDefault();
      form.classList.add("dropping");
    }
  });
  document.addEventListener("dragleave", () => form.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    form.classList.remove("dropping");
    if (event.dataTransfer?.files.length) {
      event.preventDefault();
      file.files = event.dataTransfer.files;
      checkInput();
    }
  });
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      form.requestSubmit();
    }
  });
}

/** @param {HTMLInputElement} master */
function enhanceSelection(master) {
  const boxes = all("[type=checkbox][name=cluster]", HTMLInputElement);
  const [label] = all("[data-selected]", HTMLElement);
  master.hidden = false;
  master.addEventListener("change", () => boxes.forEach((box) => (box.checked = master.checked)));
  master.form?.addEventListener("change", () => {
    const count = boxes.filter((box) => box.checked).length;
    label.textContent = `${count} selected`;
    master.checked = count === boxes.length;
    master.indeterminate = count > 0 && !master.checked;
  });
}

/**
 * Without a clipboard, as on plain HTTP, a link opens the text, and a button stays hidden.
 * @param {HTMLElement} control
 */
function enhanceCopy(control) {
  const label = control.textContent;
  control.hidden &&= !navigator.clipboard;
  control.ariaLive = "polite";
  control.addEventListener("click", async (event) => {
    event.preventDefault();
    try {
      await navigator.clipboard.writeText(control.dataset.copy ?? "");
      control.textContent = "Copied";
      setTimeout(() => (control.textContent = label), 2000);
    } catch {
      if (control instanceof HTMLAnchorElement) location.assign(control.href);
    }
  });
}

/**
 * Asks for a project's reports until there is one, and then swaps the hidden paragraph in.
 * @param {HTMLElement} status
 */
function awaitFirstReport(status) {
  const timer = setInterval(async () => {
    if (document.hidden) return;
    const answer = await fetch(status.dataset.await ?? "").then((it) => it.json(), () => ({}));
    if (answer.reports?.length) {
      clearInterval(timer);
      status.querySelectorAll("p").forEach((it) => (it.hidden = !it.classList.contains("notice")));
    }
  }, 3000);
}

/**
 * A choice made with the pointer applies at once. Arrow keys must be free to pass through others.
 * @param {HTMLElement} control
 */
function submitOnChoice(control) {
  let isByKeyboard = false;
  control.addEventListener("keydown", () => (isByKeyboard = true));
  control.addEventListener("pointerdown", () => (isByKeyboard = false));
  control.addEventListener("change", () => isByKeyboard || control.closest("form")?.requestSubmit());
}

all("form.paste", HTMLFormElement).forEach(enhancePasteForm);
all("[data-select-all]", HTMLInputElement).forEach(enhanceSelection);
all("[data-copy]", HTMLElement).forEach(enhanceCopy);
all("[data-await]", HTMLElement).forEach(awaitFirstReport);
all("[data-submit]", HTMLElement).forEach(submitOnChoice);

document.addEventListener("keydown", (event) => {
  const [search] = all("[type=search]", HTMLInputElement);
  if (event.key === "/" && search && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
  if (event.key === "Escape") {
    all(".menu[open]", HTMLDetailsElement).forEach((menu) => (menu.open = false));
  }
});
