// Asks what an evidence page should say, and saves it.

import { dialog, labelled, paragraph, textBox, valuesOf } from "./dialog.js";
import { element } from "./panel.js";
import { ask, download, send } from "./server.js";

const NAME = "GROW name on evidence";

export async function saveEvidence(file, { matches }) {
  const boxes = {
    artist: textBox("Your name", localStorage.getItem(NAME) ?? ""),
    original_link: textBox("Link to your original"),
    copy_link: textBox("Link to the copy"),
  };
  const worded = matches.filter(({ message }) => message);
  const describe = ({ message, key }) => ask("message/describe", { message, name: key });
  const described = await Promise.all(worded.map(describe));
  const others = worded.filter((_, index) => !described[index].own); // any of these may name a recipient
  const checked = !others.length;
  const messages = [...new Set((checked ? worded : others).map(({ message }) => message))];
  const ariaLabel = `Show “${messages.join("”, “")}” on the page`;
  const show = element("input", { type: "checkbox", ariaLabel, checked });
  async function save() {
    const fields = { ...valuesOf(boxes), ...(show.checked !== checked && { show_message: show.checked }) };
    const page = await (await send("evidence", file, fields)).blob();
    localStorage.setItem(NAME, fields.artist);
    download(`${file.name.replace(/^.*\/|\.\w+$/g, "")}-evidence.html`, page);
  }
  const content = [
    paragraph("A page to send or print. Fill in any of these, and it also has a takedown notice for you to paste."),
    ...Object.values(boxes).map(labelled),
    messages.length > 0 && labelled(show),
  ];
  return dialog("Save evidence", content, { "Save page": save, Cancel: null });
}
