// The sidebar's Check page: any number of files, read one at a time with every key.

import { nameLine, readingCard, statusLine, summaryOf, verdictOf } from "./cards.js";
import { picturesAmong } from "./drops.js";
import { saveEvidence } from "./evidence.js";
import { onKeys, refreshKeys } from "./keys.js";
import { actions, box, button, element, strong } from "./panel.js";
import { onForgetting } from "./results.js";
import { chooseFiles, send } from "./server.js";

const ORDER = ["ok", "warning", "info", "error", "absent"]; // hits first, then what could not be checked

const [limits, summary, notes, list] = [box("grow-quiet"), box("grow-summary"), box("grow-list"), box("grow-list")];
const bar = element("progress", {});
const [stop, clear] = [button("Cancel", cancel), button("Clear", reset)];
const status = box("grow-progress", box("grow-heading", summary, actions(stop, clear)), bar);

const waiting = []; // each `{ file, drop }`, where drops are numbered
let checked = []; // the same, with `card`, `rank`, and if it could be read `reading` and `sha256`
let drops = 0;
let underWay; // an AbortController
let skipped = 0;
let megabytes = Infinity;

const chooser = actions(button("Choose files", async () => check(await picturesAmong(await chooseFiles()))));
const target = box("grow-waiting", strong("Drop or paste pictures, clips, folders or zips here"), chooser, limits);
export const checkPage = box("grow-list", target, status, notes, list);

onKeys(({ keys, limits: { picture_megabytes, megapixels } }) => {
  megabytes = picture_megabytes;
  limits.textContent = `Any number, each up to ${megabytes} MB and ${megapixels} megapixels. None is kept.`;
  const damaged = keys.filter((key) => key.problem);
  notes.replaceChildren(
    ...damaged.map(({ name }) => statusLine("error", `The key “${name}” is damaged, and is not tried.`)),
  );
  if (keys.length === damaged.length) {
    notes.append(statusLine("info", "There is no key here to check with. Import yours under Keys."));
  }
});

// A verdict is void once the keys or their records change, so every file is read again.
onForgetting(() => {
  underWay?.abort();
  underWay = undefined;
  waiting.unshift(...checked.splice(0));
  list.replaceChildren();
  readAll();
});
showProgress();

export function check(files) {
  if (!underWay) skipped = 0;
  drops++;
  for (const file of files) waiting.push({ file, drop: drops });
  target.scrollIntoView({ block: "nearest" });
  readAll();
}

async function readAll() {
  showProgress();
  if (underWay || !waiting.length) return;
  const { signal } = (underWay = new AbortController());
  const known = await refreshKeys().catch(() => null);
  if (known?.keys.every((key) => key.problem) && !signal.aborted) cancel();
  while (waiting.length && !signal.aborted) {
    const { file, drop } = waiting[0];
    const result = await read(file, signal);
    if (signal.aborted) return;
    waiting.shift();
    place({ file, drop, ...result });
    showProgress();
  }
  if (!signal.aborted) underWay = undefined;
}

async function read(file, signal) {
  try {
    if (file.size > megabytes * 2 ** 20) throw new Error(`It is over the limit of ${megabytes} MB.`);
    const { reading, picture, sha256 } = await (await send("check", file, {}, signal)).json();
    const card = readingCard(reading, file.name, picture, () => saveEvidence(file, reading));
    return { card, rank: ORDER.indexOf(verdictOf(reading)[0]), reading, sha256 };
  } catch (error) {
    const heading = box("", box("grow-verdict", "Not checked"), nameLine(file.name));
    return { card: box("grow-card grow-reading grow-error", heading, error.message), rank: ORDER.indexOf("error") };
  }
}

/** The latest drop comes first. A file that is dropped again replaces its card. */
function place(result) {
  const isSame = ({ file, sha256 }) => file.name === result.file.name && (!sha256 || sha256 === result.sha256);
  for (const { card } of checked.filter(isSame)) card.remove();
  checked = [...checked.filter((each) => !isSame(each)), result];
  checked.sort((one, other) => other.drop - one.drop || one.rank - other.rank);
  list.insertBefore(result.card, checked[checked.indexOf(result) + 1]?.card ?? null);
}

function cancel() {
  underWay?.abort(); // the server stops reading when the connection closes
  underWay = undefined;
  skipped += waiting.splice(0).length;
  showProgress();
}

function reset() {
  [skipped, checked] = [0, []];
  list.replaceChildren();
  showProgress();
}

function showProgress() {
  const [readings, done] = [checked.flatMap(({ reading }) => reading ?? []), checked.length];
  const missed = done - readings.length + skipped;
  summary.textContent = waiting.length
    ? `Checking ${done + 1} of ${done + waiting.length}.`
    : `${readings.length ? summaryOf(readings, "file") : ""}${missed ? ` ${missed} not checked.` : ""}`;
  Object.assign(bar, { max: done + waiting.length || 1, value: done });
  bar.hidden = stop.hidden = !waiting.length;
  clear.hidden = !stop.hidden;
  status.hidden = !(done + waiting.length + skipped);
}
