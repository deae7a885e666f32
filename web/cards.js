// Results in plain words.

import { box, element } from "./panel.js";

const POWERS = ["million", "billion", "trillion"];

export const statusLine = (level, ...text) => box(`grow-card grow-status grow-${level}`, ...text);

export const statusLines = (statuses) => statuses.map(({ level, text }) => statusLine(level, text));

export function readingCards(readings) {
  if (!readings.length) return [box("grow-waiting", "Run to see the verdict")];
  if (readings.length === 1) return [card(readings[0])];
  const found = readings.filter((reading) => reading.found).length;
  return [
    box("grow-quiet", `Mark found in ${found} of ${readings.length} pictures`),
    ...readings.map((reading, index) => card(reading, `Picture ${index + 1}`)),
  ];
}

function card(reading, label) {
  const [level, verdict] = verdictOf(reading);
  return box(
    `grow-card grow-reading grow-${level}`,
    box("grow-heading", box("grow-verdict", verdict), label && box("grow-quiet", label)),
    ...reading.matches.flatMap(matchParts),
    !reading.found && box("", "This key's mark is not in the picture, or is too worn to find."),
    ...(reading.other_matches ?? []).map(otherKeyLine),
    reading.advice && box("grow-quiet", reading.advice),
  );
}

function otherKeyLine({ key, message }) {
  return box("", `Your other key '${key}' reads it`, message ? ": " : ".", message && element("bdi", {}, message));
}

function verdictOf({ found, message, verdict }) {
  if (!found) return ["absent", "Not found"];
  if (verdict === "marked, several messages") return ["warning", "Marked, with different messages"];
  return message === null ? ["warning", "Marked, message unreadable"] : ["ok", "Mark found"];
}

function matchParts({ message, fingerprint, p_value, geometry, first_marked }) {
  return [
    message && element("div", { className: "grow-message", dir: "auto" }, message),
    facts({
      Message: message === "" && "none; the mark just says “mine”",
      Fingerprint: message === null && fingerprint,
      "Chance match": odds(p_value),
      Picture: geometry,
      "First marked": first_marked && localTime(first_marked),
    }),
  ];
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

const localTime = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
