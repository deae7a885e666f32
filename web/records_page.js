// The sidebar's Pictures page: what each key has on its record, newest first.

import { clock, entered, nameLine, statusLine } from "./cards.js";
import { dialog, labelled, paragraph, textBox } from "./dialog.js";
import { picturesAmong } from "./drops.js";
import { onKeys, refreshKeys } from "./keys.js";
import { actions, box, button, counted, element, redraw, toast } from "./panel.js";
import { forgetResults } from "./results.js";
import { ask, chooseFiles, send } from "./server.js";

const AUTHORITY = "GROW time-stamp authority";
const TYPING = 200; // milliseconds

const picker = element("select", { ariaLabel: "Key", onchange: () => showPage(0) });
const filter = (type, ariaLabel, placeholder = "") => element("input", { type, ariaLabel, placeholder, oninput });
const text = filter("search", "Search", "Search by name, message or recipient");
const [since, until] = [filter("date", "From"), filter("date", "To")];
const [stamps, added, summary, list] = [box("grow-stamps"), box("grow-list"), box("grow-quiet"), box("grow-list")];
const page = { offset: 0, size: 0, pictures: [] };
const newer = button("Newer", () => showPage(Math.max(page.offset - page.size, 0)));
const older = button("Older", () => showPage(page.offset + page.size));
const removal = actions(button("Delete selected", deleteSelected), button("Forget a name", forget));
const chooser = button("Add pictures", async () => addToRecord(await picturesAmong(await chooseFiles())));
let latest, timer;

export const recordsPage = box(
  "grow-list",
  actions(picker, chooser),
  box("grow-quiet", "Drop older pictures here to record them without marking them."),
  added,
  stamps,
  text,
  box("grow-dates", labelled(since), labelled(until)),
  removal,
  summary,
  list,
  actions(newer, older),
);

onKeys(({ keys }) => {
  const usable = keys.filter((key) => !key.problem);
  const chosen = usable.find((key) => key.name === picker.value) ?? usable.find((key) => key.default) ?? usable[0];
  const offset = chosen?.name === picker.value ? page.offset : 0;
  picker.replaceChildren(...usable.map((key) => new Option(key.name, key.name, false, key === chosen)));
  if (recordsPage.isConnected) showPage(offset);
});

function oninput() {
  clearTimeout(timer);
  timer = setTimeout(() => showPage(0), TYPING);
}

const selected = () => [...list.querySelectorAll(":checked")].map(({ value }) => value);

/** Of the user's own day, as the list shows times. */
const moment = ({ value }, time) => value && new Date(`${value}T${time}`).toJSON();

async function showPage(offset) {
  const nothing = { total: 0, pictures: [], size: 0 };
  const query = { text: text.value, since: moment(since, "00:00:00") ?? "", until: moment(until, "23:59:59") ?? "" };
  const asked = picker.value ? ask("record/list", { name: picker.value, offset, ...query }) : Promise.resolve(nothing);
  latest = asked;
  const reply = await asked.catch(({ message }) => ({ ...nothing, problem: message }));
  if (asked !== latest) return;
  const { total, pictures, size, problem } = reply;
  if (offset && !pictures.length) return showPage(0);
  Object.assign(page, { offset, size, pictures });
  const ticked = selected();
  list.replaceChildren(...(problem ? [statusLine("error", problem)] : pictures.map((each) => row(each, ticked))));
  const empty = Object.values(query).some(Boolean)
    ? "No picture fits this search."
    : "Each picture that you mark is listed here, so that a copy can be matched to it.";
  const span = `${(offset + 1).toLocaleString("en")} to ${(offset + pictures.length).toLocaleString("en")}`;
  summary.textContent = total ? `${span} of ${counted(total, "picture")}.` : problem ? "" : empty;
  redraw(stamps, [reply.unstamped > 0 && stampLine(reply)]);
  [newer.hidden, older.hidden, removal.hidden] = [!offset, offset + size >= total, !picker.value];
}

function row({ id, label, time, width, height, length, message, recipient, marked, stamped, thumbnail }, ticked) {
  const kind = length && `a clip of ${clock(length / 1000)}`;
  const details = [entered(marked, time), `${width}×${height}`, kind, stamped && "time-stamped"];
  return element(
    "label",
    { className: "grow-card grow-subject grow-record" },
    element("input", { type: "checkbox", value: id, checked: ticked.includes(id) }),
    box("grow-thumbnail", element("img", { src: thumbnail, alt: "" })),
    box(
      "",
      nameLine(label),
      message && box("", recipient && "for ", element("bdi", {}, message)),
      box("grow-quiet", details.filter(Boolean).join(", ")),
    ),
  );
}

function stampLine({ unstamped, authority }) {
  const count = `${counted(unstamped, "picture")} ${unstamped === 1 ? "has" : "have"} no time stamp.`;
  return statusLine("info", count, actions(button("Time-stamp", () => stamp(authority))));
}

async function stamp(usual) {
  const address = textBox("Time-stamp authority", localStorage.getItem(AUTHORITY) ?? usual);
  const why =
    "An outside authority signs today's date, so that anyone can check that you held these pictures by now. " +
    "It is sent one hash, and no picture, name or message. It does not prove who made them.";
  const made = await dialog("Time-stamp your pictures", [paragraph(why), labelled(address)], {
    "Get a time stamp": () => ask("record/stamp", { name: picker.value, authority: address.value }),
    Cancel: null,
  });
  if (!made) return;
  localStorage.setItem(AUTHORITY, address.value);
  if (made.pictures) toast("ok", `${made.signer} stamped ${counted(made.pictures, "picture")}. ${made.caution ?? ""}`);
  await refreshKeys();
}

async function recordChanged() {
  forgetResults();
  await refreshKeys();
}

export async function addToRecord(files) {
  if (!files.length) return;
  const key = picker.value;
  if (!key) throw new Error("A record belongs to a key. Make or import one under Keys first.");
  const [progress, counts] = [statusLine("info"), { added: 0, known: 0 }];
  added.replaceChildren(progress);
  for (const [index, file] of files.entries()) {
    progress.textContent = `Adding ${index + 1} of ${files.length}.`;
    try {
      counts[(await (await send("record/add", file, { key })).json()).added ? "added" : "known"]++;
    } catch ({ message }) {
      added.append(statusLine("error", nameLine(file.name), message));
    }
  }
  const known = counts.known ? ` Already on the record: ${counts.known}.` : "";
  progress.textContent = `Added ${counted(counts.added, "picture")}, with no mark.${known}`;
  await recordChanged();
}

async function deleteSelected() {
  const [name, ids] = [picker.value, selected()];
  if (!ids.length) throw new Error("Tick the pictures to delete first.");
  const loss =
    "Their marks will still read, but as marks on pictures that you have no record of. " +
    "Their time stamps go too. No file is deleted.";
  const deleted = await dialog(`Delete the record of ${counted(ids.length, "picture")}?`, [paragraph(loss)], {
    Cancel: null,
    Delete: () => ask("record/delete", { name, ids }),
  });
  if (deleted) await recordChanged();
}

async function forget() {
  const ticked = page.pictures.find(({ id }) => selected().includes(id));
  const typed = element("textarea", { ariaLabel: "Recipient or message", value: ticked?.message ?? "" });
  const asking = (confirmed) => ask("key/forget", { name: picker.value, message: typed.value, confirmed });
  const plan = await dialog("Forget a name", [labelled(typed)], { Continue: () => asking(false), Cancel: null });
  const choices = { Cancel: null, Forget: () => asking(true) };
  if (plan && (await dialog("Forget it for good?", [paragraph(plan.warning)], choices))) await recordChanged();
}
