// The server's keys, and all that the user can do with them. A secret goes to the server, and never comes back.

import { STAY, dialog, paragraph, textBox } from "./dialog.js";
import { allNodes, counted, element, setWidget, toast, widgetNamed } from "./panel.js";
import { forgetResults } from "./results.js";
import { ask, base64, chooseFiles, download, request } from "./server.js";

const NAMING = "Use letters, digits, - or _. This labels the key: your own name goes in the message.";
const PRIVATE = "Keep it private, on your own computer: whoever has it can mark pictures as you.";

const listeners = [];
let latest;

export const onKeys = (listener) => listeners.push(listener);

/** Gives the list, and tells the listeners. */
export async function refreshKeys() {
  const asked = (latest = ask("key/list"));
  const list = await asked;
  if (asked === latest) for (const listener of listeners) listener(list);
  return list;
}

async function changed(name) {
  forgetResults();
  return (await refreshKeys()).keys.find((key) => key.name === name);
}

/** A key file that this page made. It is held, through a reload too, until the user has saved it. */
export const heldFile = ({ fingerprint }) => sessionStorage.getItem(`GROW key ${fingerprint}`);

export const downloadKey = (key) => download(`grow-key-${key.name}.txt`, heldFile(key));

export async function makeKey(typed) {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  const secret = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  // The checksum is the server's, since a page that came without HTTPS has no SHA-256.
  const { name, fingerprint, check } = await ask("key/new", { name: typed, secret });
  const file = `grow-key 1\nsecret ${secret}\ncheck ${check}\nname ${name}\n`;
  sessionStorage.setItem(`GROW key ${fingerprint}`, file);
  const key = await changed(name);
  downloadKey(key);
  return key;
}

export async function newKey() {
  const name = textBox("Name", (await refreshKeys()).keys.some((key) => key.default) ? "" : "default");
  const choices = { "Make and download": () => makeKey(name.value), Cancel: null };
  const key = await dialog("New GROW key", [paragraph(NAMING), name], choices);
  if (key) await confirmDownload(key);
  return key;
}

/** A download can be blocked or cancelled, and the page is not told. */
export function confirmDownload(key) {
  const text = `Your browser is saving grow-key-${key.name}.txt. Nothing else can read this key's marks. ${PRIVATE}`;
  return dialog("Keep your key file safe", [paragraph(text)], {
    "I have saved it": () => noteSaved(key, "key"),
    "Download again": () => (downloadKey(key), STAY),
    Later: null,
  });
}

async function noteSaved(key, part) {
  await ask("key/saved", { name: key.name, part });
  if (part !== "history") sessionStorage.removeItem(`GROW key ${key.fingerprint}`);
  await refreshKeys();
}

export async function downloadHistory(key) {
  const file = await (await request("key/history", { name: key.name })).blob();
  download(`grow-history-${key.name}.txt`, file);
  await noteSaved(key, "history");
}

export function backUp(key) {
  if (key.saved) return downloadHistory(key);
  if (!heldFile(key)) return showFolder(key);
  downloadKey(key);
  return confirmDownload(key);
}

export function showFolder(key) {
  const code = (text) => element("code", {}, text);
  const content = [
    paragraph("ComfyUI never sends a secret out, since anyone who can reach it could take it. Copy this folder:"),
    code(key.folder),
    paragraph(
      "Or run this in a terminal on that machine (on Windows, Command Prompt), and take the file that it writes:",
    ),
    code(key.command),
    paragraph(`${PRIVATE} If you can do neither, make a new key here, and make that the default.`),
  ];
  return dialog(`Back up “${key.name}”`, content, { Close: null, "I have a copy": () => noteSaved(key, "all") });
}

/** Gives the first key, or nothing if the user backs out. */
export async function importKeys(files) {
  files ??= await chooseFiles();
  if (!files.length) return;
  const limit = (await refreshKeys()).limits.backup_megabytes;
  if (files.reduce((sum, { size }) => sum + size, 0) > limit * 2 ** 20) {
    throw new Error(`These files are too large: the limit is ${limit} MB. Import fewer at a time.`);
  }
  const sent = await Promise.all(files.map(async (file) => ({ name: file.name, data: await base64(file) })));
  const { keys, problems } = await ask("key/import", { files: sent });
  toast(problems.length ? "warning" : "ok", [...keys.map(importNews), ...problems].join(" "));
  return changed(keys[0].name);
}

function importNews({ name, outcome, messages, pictures, default: isDefault }) {
  const verb = { added: "Imported the key as", repaired: "Repaired the key", merged: "Added to your key" }[outcome];
  const parts = `${counted(messages, "message")} and ${counted(pictures, "recorded picture")}`;
  const rest = messages ? "" : " If you have its history or its ledger.txt, import that too.";
  return `${verb} “${name}”${isDefault ? ", your default" : ""}, with ${parts}.${rest}`;
}

export async function renameKey(key) {
  const box = textBox("Name", key.name);
  const rename = () => ask("key/rename", { name: key.name, new_name: box.value });
  const note = key.name === "default" ? "It stays your default." : "Saved workflows will still have the old name.";
  const renamed = await dialog(`Rename “${key.name}”`, [paragraph(`${NAMING} ${note}`), box], {
    Rename: rename,
    Cancel: null,
  });
  if (!renamed) return;
  for (const widget of allNodes().flatMap((node) => (node.type === "GROWKey" && widgetNamed(node, "key_name")) || [])) {
    if (key.name !== "default" && widget.value.trim().toLowerCase() === key.name) setWidget(widget, renamed.name);
  }
  await changed();
}

export async function makeDefault(key) {
  await ask("key/default", { name: key.name });
  await changed();
}
