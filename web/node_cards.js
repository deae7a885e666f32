// What a node shows of its last result.

import { api } from "../../scripts/api.js";
import { nameLine, readingCard, statusLine, summaryOf, thumbnail } from "./cards.js";
import { saveEvidence } from "./evidence.js";
import { box } from "./panel.js";

const FOLDER = / \[(input|output|temp)\]$/; // how a loader names a file outside `input`

export function statusCards(result) {
  if (!result) return [];
  const { grow_status: statuses, grow_pictures: pictures = [] } = result.output;
  const lines = statuses.map(({ level, text }) => statusLine(level, text));
  lines.unshift(
    ...result.unmarked.map((saver) => statusLine("warning", `${saver} saves pictures that no GROW node marked.`)),
  );
  if (!pictures.length) return lines;
  const strip = box("grow-strip", ...pictures.map((picture) => thumbnail(JSON.parse(picture))));
  return [box("grow-subject grow-small", strip, nameLine(nameOf(result.files))), ...lines];
}

export function readingCards(result) {
  if (!result) return [box("grow-waiting", "Run to see the verdict")];
  if (!result.output.grow_readings) return statusCards(result); // it was refused
  const { grow_readings: readings, grow_pictures: pictures = [] } = result.output;
  const [name, several] = [nameOf(result.files), readings.length > 1];
  const save = async (reading) => saveEvidence(await fetchFile(result.files[0]), reading);
  const evidence = result.isFile && !several && save;
  const cards = readings.map((reading, index) => {
    const picture = pictures[index] && JSON.parse(pictures[index]);
    return readingCard(reading, several ? `${index + 1}: ${name}` : name, picture, evidence);
  });
  return several ? [box("grow-quiet", summaryOf(readings, "picture")), ...cards] : cards;
}

const nameOf = (files) => files.map((file) => file.replace(FOLDER, "")).join(", ") || "From this run";

async function fetchFile(loaded) {
  const steps = loaded.replace(FOLDER, "").split("/");
  const place = { filename: steps.pop(), subfolder: steps.join("/"), type: loaded.match(FOLDER)?.[1] ?? "input" };
  const reply = await api.fetchApi(`/view?${new URLSearchParams(place)}`);
  if (!reply.ok) throw new Error(`${place.filename} is no longer on the server. Drop it on the GROW sidebar.`);
  return new File([await reply.blob()], place.filename);
}
