// Results in plain words.

import { actions, box, button, counted, element, strong } from "./panel.js";
import { ask } from "./server.js";

const POWERS = ["million", "billion", "trillion"];

export const statusLine = (level, ...text) => box(`grow-card grow-status grow-${level}`, ...text);

/**
 * `picture` has the `thumbnail` and `size` of what was read. `saveEvidence` is given where the file is at hand.
 */
export function readingCard(reading, name, picture, saveEvidence) {
  const [level, verdict] = verdictOf(reading);
  const provenFirst = reading.matches.toSorted((one, other) => isProven(other) - isProven(one));
  const matches = [...provenFirst, ...reading.other_matches];
  const numbered = matches.length > 1;
  const parts = matches.map((match, index) => matchPart(match, numbered && index + 1, reading.matches.includes(match)));
  // After the proven pictures, since it speaks of the rest.
  parts.splice(reading.matches.filter(isProven).length, 0, reading.caution && cautionPart(reading.caution));
  const hasEvidence = saveEvidence && matches.length + reading.resembles.length > 0;
  return box(
    `grow-card grow-reading grow-${level}`,
    box("grow-subject", picture && thumbnail(picture, matches), box("", box("grow-verdict", verdict), nameLine(name))),
    ...parts,
    ...reading.resembles.map(({ key, work }) => workPart(work, key, "It looks like your")),
    reading.advice && box("grow-quiet", reading.advice),
    hasEvidence && actions(button("Save evidence", () => saveEvidence(reading))),
  );
}

const isProven = ({ work }) => Boolean(work);

const isRecorded = ({ work, candidates }) => Boolean(work || candidates.length);

export const nameLine = (name) => element("div", { className: "grow-name", dir: "auto" }, name);

/** Only a mark on a picture that was recorded is plainly the user's. */
export function verdictOf({ matches, other_matches, messages, verdict, resembles, record_damaged }) {
  if (!matches.length) {
    if (other_matches.length) return ["info", "Marked with another key"];
    if (resembles.length) return ["info", "No mark read, but it looks like yours"];
    return ["absent", "Not found"];
  }
  if (record_damaged) return ["warning", "Your mark, record damaged"];
  if (!messages.length) return ["warning", "Marked, message unreadable"];
  if (verdict === "marked, several messages") return ["warning", "Marked, with different messages"];
  const copies = matches.filter(({ role }) => role !== "author"); // that lies beneath a recipient's name
  const doubtful = copies.filter(({ caution }) => caution);
  if (!doubtful.every(isRecorded)) {
    return ["warning", matches.some(isRecorded) ? "Part of this is yours" : "Your mark, no record"];
  }
  if (doubtful.length) return ["warning", "Your mark, on one of a series"];
  return ["ok", copies.length > 1 ? `${copies.length} marks found` : "Mark found"];
}

/** A mark that may have been copied is never counted with the user's own pictures. */
export function summaryOf(readings, noun) {
  const own = readings.filter(({ matches }) => matches.some(isRecorded)).length;
  const doubtful = readings.filter(({ found }) => found).length - own;
  const alike = readings.filter(({ resembles }) => resembles.length).length;
  return [
    `Your marked work is in ${own} of ${counted(readings.length, noun)}.`,
    doubtful && `Your mark, but no recorded picture: ${doubtful}.`,
    alike && `Alike, but no mark read: ${alike}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function matchPart(match, number, asked) {
  const { message, fingerprint, p_value, geometry, first_marked, key, work, candidates, role, times } = match;
  return box(
    "grow-match",
    box("grow-heading", number && box("grow-number", `${number}`), messageLine(message), role && box("grow-tag", role)),
    work && workPart(work, key, "It shows your"),
    ...candidates.map((each) => workPart(each, key, "It may be your")),
    facts({
      Message: message === "" ? "none; the mark just says “mine”" : message === null && "unreadable",
      [work ? "Only during" : "When"]: times?.map((span) => span.map(clock).join(" to ")).join(", "),
      Code: message === null && fingerprint,
      Key: asked ? key : `${key}, which is not the one connected`,
      [times ? "Clip" : "Picture"]: role !== "author" && !isRecorded(match) && "not matched to one in your record",
      "This copy": geometry,
      "By chance": odds(p_value),
      "First used": !isRecorded(match) && first_marked && localTime(first_marked),
    }),
  );
}

const messageLine = (message) => message && element("div", { className: "grow-message", dir: "auto" }, message);

function cautionPart(text) {
  const [claim, ...why] = text.split(/(?<=\. )/);
  return box("grow-caution", strong(claim), ...why);
}

function workPart({ id, name, recorded, clip, marked }, key, claim) {
  const [image, title] = [element("img", { alt: "The picture on your record" }), nameLine(name ?? "")];
  ask("record/thumbnail", { name: key, id }).then(
    ({ thumbnail, label }) => ([image.src, title.textContent] = [thumbnail, name ?? label]),
    () => image.remove(), // its entry was deleted since
  );
  const words = box("", box("grow-quiet", `${claim} ${clip ? "clip" : "picture"}`), title, entered(marked, recorded));
  return box("grow-subject grow-work", box("grow-thumbnail", image), words);
}

export const entered = (marked, time) => `${marked ? "marked" : "not marked; added"} ${localTime(time)}`;

/** With each match's region outlined. */
export function thumbnail({ thumbnail: src, size: [width, height] }, matches = []) {
  const outlines = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" });
  const fontSize = Math.max(width, height) / 7;
  matches.forEach(({ region }, index) => {
    outlines.append(svg("polygon", { points: region.join(" ") }));
    const [x, y] = [0, 1].map((axis) => region.reduce((sum, corner) => sum + corner[axis] / 4, 0));
    if (matches.length > 1) outlines.append(svg("text", { x, y, "font-size": fontSize }, `${index + 1}`));
  });
  return box("grow-thumbnail", element("img", { src, alt: "The picture" }), outlines);
}

function svg(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** A two-column list of the rows that have a value. */
export function facts(rows) {
  const cells = Object.entries(rows)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { className: "grow-facts" }, ...cells);
}

/** Rounded down to a power of ten, so that it never claims more than the p-value does. */
export function odds(pValue) {
  const zeros = Math.min(Math.floor(-Math.log10(pValue)), 12) - 6;
  const count = zeros % 3 ? 10 ** (zeros % 3) : "a";
  return `less than 1 in ${count} ${POWERS[Math.floor(zeros / 3)]}`;
}

/** Such as 1:02.5. */
export function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const localTime = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
