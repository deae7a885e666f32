// Results in plain words.

import { actions, box, button, element, strong } from "./panel.js";
import { ask } from "./server.js";

const POWERS = ["million", "billion", "trillion"];

export const statusLine = (level, ...text) => box(`grow-card grow-status grow-${level}`, ...text);

/**
 * `picture` has the `thumbnail` and `size` of what was read. `saveEvidence` is given where the file is at hand.
 */
export function readingCard(reading, name, picture, saveEvidence) {
  const [level, verdict] = verdictOf(reading);
  const matches = [...reading.matches, ...reading.other_matches];
  const numbered = matches.length > 1;
  return box(
    `grow-card grow-reading grow-${level}`,
    box("grow-subject", picture && thumbnail(picture, matches), box("", box("grow-verdict", verdict), nameLine(name))),
    reading.caution && cautionPart(reading.caution),
    ...matches.map((match, index) => matchPart(match, numbered && index + 1, reading.matches.includes(match))),
    reading.advice && box("grow-quiet", reading.advice),
    saveEvidence && matches.length > 0 && actions(button("Save evidence", saveEvidence)),
  );
}

export const nameLine = (name) => element("div", { className: "grow-name", dir: "auto", title: name }, name);

/** Only a mark on a picture that was recorded is plainly the user's. */
export function verdictOf({ matches, other_matches, messages, verdict }) {
  if (!matches.length) return other_matches.length ? ["info", "Marked with another key"] : ["absent", "Not found"];
  if (!messages.length) return ["warning", "Marked, message unreadable"];
  if (verdict === "marked, several messages") return ["warning", "Marked, with different messages"];
  if (matches.some(({ caution }) => caution)) return ["warning", "Your mark, no record"];
  return ["ok", matches.length > 1 ? `${matches.length} marks found` : "Mark found"];
}

function matchPart(match, number, asked) {
  const { message, fingerprint, p_value, geometry, first_marked, key, work, caution, times } = match;
  return box(
    "grow-match",
    box("grow-heading", number && box("grow-number", `${number}`), messageLine(message)),
    work && workPart(work, key),
    facts({
      Message: message === "" ? "none; the mark just says “mine”" : message === null && "unreadable",
      When: times?.map((span) => span.map(clock).join(" to ")).join(", "),
      Code: message === null && fingerprint,
      Key: asked ? key : `${key}, which is not the one connected`,
      [times ? "Clip" : "Picture"]: caution && "none of those in your record",
      "This copy": geometry,
      "By chance": odds(p_value),
      "First used": !work && first_marked && localTime(first_marked),
    }),
  );
}

const messageLine = (message) => message && element("div", { className: "grow-message", dir: "auto" }, message);

function cautionPart(text) {
  const [claim, ...why] = text.split(/(?<=\. )/);
  return box("grow-caution", strong(claim), ...why);
}

function workPart({ id, name, recorded, clip }, key) {
  const image = element("img", { alt: "The picture that you marked" });
  const gone = () => image.remove(); // its record was deleted since
  ask("record/thumbnail", { name: key, id }).then(({ thumbnail }) => (image.src = thumbnail), gone);
  const words = box(
    "",
    box("grow-quiet", `It shows your ${clip ? "clip" : "picture"}`),
    name && nameLine(name),
    `marked ${localTime(recorded)}`,
  );
  return box("grow-subject grow-work", box("grow-thumbnail", image), words);
}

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
