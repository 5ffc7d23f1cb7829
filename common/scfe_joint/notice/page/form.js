// The form that takes the file and the code. Nothing is stored, so closing the page forgets both.
// Its texts are all built in: a file chooses only among their languages.

const MAX_FILE_BYTES = 16 << 20;
const byId = (id) => document.getElementById(id);
let language;

function speak(tag) {
  language = new Language(builtIn(tag) ? tag : browserTag());
  document.documentElement.lang = language.tag;
  document.title = language.wording.open_title;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.replaceChildren(element("span", language.say(node.dataset.text)));
  }
}

async function chosenEnvelope() {
  const [file] = byId("file").files;
  byId("chosen").hidden = !file;
  if (!file) throw new Problem("no_file");
  const envelope = await readEnvelope(await file.slice(0, MAX_FILE_BYTES).text());
  speak(envelope.language);
  return envelope;
}

/** With no children, the form comes back. */
function showLetter(...children) {
  const isOpen = children.length > 0;
  byId("form").reset();
  byId("letter").replaceChildren(...children);
  byId("filled").hidden = byId("chosen").hidden = true;
  byId("form").hidden = isOpen;
  byId("letter").hidden = byId("warning").hidden = !isOpen;
  document.title = language.wording[isOpen ? "title" : "open_title"];
  const heading = byId(isOpen ? "letter" : "form").querySelector("h1");
  heading.tabIndex = -1;
  if (isOpen) heading.setAttribute("aria-describedby", "warning");
  heading.focus();
  scrollTo(0, 0);
}

/** The sender words the letter and picks its language, so the warning is in the browser's language too. */
function warn() {
  const tags = [...new Map([language.tag, browserTag()].map((tag) => [builtIn(tag), tag])).values()];
  byId("warning").replaceChildren(...tags.map((tag) => (
    Object.assign(element("p", builtIn(tag).fixed.letter_warning), { lang: tag })
  )));
}

async function openChosen() {
  const envelope = await chosenEnvelope(), unsealed = await unseal(envelope, byId("code").value);
  const own = new Language(envelope.language, unsealed.wording);
  const button = (key, onclick) => Object.assign(element("button.button", own.say(key)), { onclick });
  const buttons = [button("print_button", () => print()), button("close_button", () => showLetter())];
  const letter = writeLetter(readNotice(unsealed), own);
  byId("letter").lang = own.tag;
  warn();
  showLetter(letter, element("div.buttons", buttons));
}

const tellingProblems = (step) => async (event) => {
  event.preventDefault();
  byId("problem").replaceChildren();
  byId("code").removeAttribute("aria-invalid");
  try {
    await step();
  } catch (error) {
    const { message, values } = error instanceof Problem ? error : new Problem("file_damaged");
    byId("problem").replaceChildren(element("span", language.say(message, values)));
    if (message.startsWith("code_")) {
      byId("code").setAttribute("aria-invalid", "true");
      byId("code").focus();
    }
  }
};

/** A link may bring the code as `#code=...`. It leaves the address bar and the tab's history at once. */
function takeLinkedCode() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("code");
  if (linked === null) return;
  history.replaceState(null, "", location.href.split("#")[0]);
  if (byId("form").hidden) showLetter();
  // Only a well-formed code is shown, or a link could put a message of its own into the form.
  byId("code").value = readCode(linked);
  byId("filled").hidden = false;
}

// A preview runs no script, and a page served without HTTPS has no WebCrypto. Both keep the message.
if (crypto.subtle && Intl.ListFormat && Object.hasOwn) {
  byId("file").addEventListener("change", tellingProblems(() => (byId("filled").hidden ? chosenEnvelope() : openChosen())));
  byId("form").addEventListener("submit", tellingProblems(openChosen));
  addEventListener("hashchange", tellingProblems(takeLinkedCode));
  speak(browserTag());
  byId("unable").remove();
  byId("form").hidden = false;
  dispatchEvent(new Event("hashchange"));
}
