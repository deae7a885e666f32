// The sidebar's Check page: any number of files, read one at a time with every key.

import { nameLine, readingCard, statusLine, verdictOf } from "./cards.js";
import { onKeys, refreshKeys } from "./keys.js";
import { actions, box, button, counted, element, strong } from "./panel.js";
import { chooseFiles, download, send } from "./server.js";

const ORDER = ["ok", "warning", "error", "absent"]; // hits first, then what could not be checked

const groups = Object.fromEntries(ORDER.map((level) => [level, box("grow-list")]));
const [limits, summary, notes] = [box("grow-quiet"), box("grow-summary"), box("grow-list")];
const bar = element("progress", {});
const [stop, clear] = [button("Cancel", cancel), button("Clear", reset)];
const status = box("grow-progress", box("grow-heading", summary, actions(stop, clear)), bar);

const waiting = [];
let reading; // the AbortController of the files under way
let skipped = 0;
let megabytes = Infinity;

const chooser = actions(button("Choose files", async () => check(await chooseFiles())));
const target = box("grow-waiting", strong("Drop or paste pictures and clips here"), chooser, limits);
export const checkPage = box("grow-list", target, status, notes, ...Object.values(groups));

onKeys(({ limits: { picture_megabytes, megapixels } }) => {
  megabytes = picture_megabytes;
  limits.textContent = `Any number, each up to ${megabytes} MB and ${megapixels} megapixels. None is kept.`;
});
showProgress();

export function check(files) {
  if (!reading) skipped = 0;
  for (const file of files) waiting.push(file);
  if (!reading) readAll();
  showProgress();
}

async function readAll() {
  const { signal } = (reading = new AbortController());
  const list = await refreshKeys().catch(() => null);
  const problems = list?.keys.filter((key) => key.problem) ?? [];
  notes.replaceChildren(
    ...problems.map(({ name }) => statusLine("error", `The key “${name}” is damaged, and is not tried.`)),
  );
  if (list?.keys.length === problems.length && !signal.aborted) {
    notes.append(statusLine("error", "There is no key here to check with. Import yours under Keys."));
    cancel();
  }
  while (waiting.length && !signal.aborted) {
    const [level, card] = await cardFor(waiting[0], signal);
    if (signal.aborted) return;
    waiting.shift();
    groups[level].append(card);
    showProgress();
  }
  if (!signal.aborted) reading = undefined;
  showProgress();
}

async function cardFor(file, signal) {
  try {
    if (file.size > megabytes * 2 ** 20) throw new Error(`It is over the limit of ${megabytes} MB.`);
    const { reading: result, picture, animated } = await (await send("check", file, signal)).json();
    const card = readingCard(result, file.name, picture, () => saveEvidence(file));
    if (animated) card.append(box("grow-quiet", "It has several frames or pages. Only the first was checked."));
    return [verdictOf(result)[0], card];
  } catch (error) {
    const heading = box("", box("grow-verdict", "Not checked"), nameLine(file.name));
    return ["error", box("grow-card grow-reading grow-error", heading, error.message)];
  }
}

function cancel() {
  reading?.abort(); // the server stops reading when the connection closes
  reading = undefined;
  skipped += waiting.splice(0).length;
  showProgress();
}

function reset() {
  skipped = 0;
  for (const list of [notes, ...Object.values(groups)]) list.replaceChildren();
  showProgress();
}

function showProgress() {
  const [sure, unsure, failed, absent] = ORDER.map((level) => groups[level].childElementCount);
  const [found, done] = [sure + unsure, sure + unsure + failed + absent];
  const missed = failed + skipped ? ` ${failed + skipped} not checked.` : "";
  summary.textContent = waiting.length
    ? `Checking ${done + 1} of ${done + waiting.length}. Marked so far: ${found}.`
    : `Mark found in ${found} of ${counted(found + absent, "file")}.${missed}`;
  Object.assign(bar, { max: done + waiting.length || 1, value: done });
  bar.hidden = stop.hidden = !waiting.length;
  clear.hidden = !stop.hidden;
  status.hidden = !(done + waiting.length + skipped);
}

export async function saveEvidence(file) {
  const page = await (await send("evidence", file)).blob();
  download(`${file.name.replace(/\.\w+$/, "")}-evidence.html`, page);
}
