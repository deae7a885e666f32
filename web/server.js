// Asking the pack's routes, and moving files to and from the user's computer.

import { api } from "../../scripts/api.js";
import { element } from "./panel.js";

async function post(route, type, body, signal) {
  const headers = { "Content-Type": type, "Grow-Editor": "1" };
  const asked = api.fetchApi(`/grow/${route}`, { method: "POST", headers, body, signal, timeoutMs: null });
  const reply = await asked.catch(() => {
    throw new Error("ComfyUI has stopped, or cannot be reached. Start it, and try again.");
  });
  if (reply.ok) return reply;
  const { error, secret } = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `ComfyUI answered with status ${reply.status}.`), { secret });
}

export const request = (route, fields = {}) => post(route, "application/json", JSON.stringify(fields));

export const ask = async (route, fields) => (await request(route, fields)).json();

const unreadable = ({ name }) => new Error(`Cannot read ${name}. If it was moved or changed, drop it again.`);

/** The file is read first, since a request fails alike for a file that has gone and a server that has. */
export async function send(route, file, fields, signal) {
  const data = await file.arrayBuffer().catch(() => Promise.reject(unreadable(file)));
  const query = new URLSearchParams({ name: file.name, ...fields });
  return post(`${route}?${query}`, "application/octet-stream", new Blob([data]), signal);
}

export function download(name, data) {
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Gives none if the user backs out. */
export function chooseFiles() {
  const chooser = element("input", { type: "file", multiple: true });
  return new Promise((resolve) => {
    chooser.onchange = chooser.oncancel = () => resolve([...chooser.files]);
    chooser.click();
  });
}

export function base64(file) {
  const reader = new FileReader();
  return new Promise((resolve, reject) => {
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(unreadable(file));
    reader.readAsDataURL(file);
  });
}
