// The sidebar's Pictures page: what each key has marked, newest first.

import { clock, localTime, nameLine, statusLine } from "./cards.js";
import { dialog, paragraph } from "./dialog.js";
import { onKeys, refreshKeys } from "./keys.js";
import { actions, box, button, counted, element } from "./panel.js";
import { forgetResults } from "./results.js";
import { ask } from "./server.js";

const picker = element("select", { ariaLabel: "Key", onchange: () => showPage(0) });
const [summary, list] = [box("grow-quiet"), box("grow-list")];
const page = { offset: 0, size: 0 };
const newer = button("Newer", () => showPage(Math.max(page.offset - page.size, 0)));
const older = button("Older", () => showPage(page.offset + page.size));
const remove = button("Delete selected", deleteSelected);
let latest;

export const recordsPage = box("grow-list", actions(picker, remove), summary, list, actions(newer, older));

onKeys(({ keys }) => {
  const usable = keys.filter((key) => !key.problem);
  const chosen = usable.find((key) => key.name === picker.value) ?? usable.find((key) => key.default) ?? usable[0];
  const offset = chosen?.name === picker.value ? page.offset : 0;
  picker.replaceChildren(...usable.map((key) => new Option(key.name, key.name, false, key === chosen)));
  if (recordsPage.isConnected) showPage(offset);
});

const selected = () => [...list.querySelectorAll(":checked")].map(({ value }) => value);

async function showPage(offset) {
  const nothing = { total: 0, pictures: [], size: 0 };
  const asked = picker.value ? ask("record/list", { name: picker.value, offset }) : Promise.resolve(nothing);
  latest = asked;
  const { total, pictures, size, problem } = await asked.catch(({ message }) => ({ ...nothing, problem: message }));
  if (asked !== latest) return;
  if (offset && !pictures.length) return showPage(0);
  Object.assign(page, { offset, size });
  const ticked = selected();
  list.replaceChildren(...(problem ? [statusLine("error", problem)] : pictures.map((each) => row(each, ticked))));
  summary.textContent = total
    ? `${offset + 1} to ${offset + pictures.length} of ${counted(total, "picture")} that this key has marked.`
    : "Each picture that you mark is listed here, so that a copy can be matched to it.";
  [newer.hidden, older.hidden, remove.hidden] = [!offset, offset + size >= total, !total];
}

function row({ id, name, time, width, height, length, message, thumbnail }, ticked) {
  return element(
    "label",
    { className: "grow-card grow-subject grow-record" },
    element("input", { type: "checkbox", value: id, checked: ticked.includes(id) }),
    box("grow-thumbnail", element("img", { src: thumbnail, alt: "" })),
    box(
      "",
      nameLine(name ?? "No file name"),
      message && element("div", { dir: "auto" }, message),
      box("grow-quiet", `${localTime(time)}, ${width}×${height}${length ? `, a clip of ${clock(length / 1000)}` : ""}`),
    ),
  );
}

async function deleteSelected() {
  const [name, ids] = [picker.value, selected()];
  if (!ids.length) throw new Error("Tick the pictures to delete first.");
  const text = "Their marks will still read, but as marks on pictures that you have no record of. No file is deleted.";
  const deleted = await dialog(`Delete the record of ${counted(ids.length, "picture")}?`, [paragraph(text)], {
    Cancel: null,
    Delete: () => ask("record/delete", { name, ids }),
  });
  if (!deleted) return;
  forgetResults();
  await refreshKeys();
}
