// The server's keys, and all that the user can do with them. A secret goes to the server, and never comes back.

import { STAY, dialog, labelled, paragraph, textBox, valuesOf } from "./dialog.js";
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

export async function makeKey(typed) {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  const secret = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  // The checksum is the server's, since a page that came without HTTPS has no SHA-256.
  const { name, fingerprint, check } = await ask("key/new", { name: typed, secret });
  const file = `grow-key 1\nsecret ${secret}\ncheck ${check}\nname ${name}\n`;
  sessionStorage.setItem(`GROW key ${fingerprint}`, file);
  return changed(name);
}

export async function newKey() {
  const name = textBox("Name", (await refreshKeys()).keys.some((key) => key.default) ? "" : "default");
  const choices = { "Make and download": () => makeKey(name.value), Cancel: null };
  const key = await dialog("New GROW key", [paragraph(NAMING), name], choices);
  if (key) await downloadBackup(key);
  return key;
}

/**
 * One file, which has the secret too while this page holds it. Unless it is `whole`, it may have only the newest
 * pictures. It counts once the user confirms it, since a page is not told of a download that was blocked.
 */
export async function downloadBackup(key, { whole = false } = {}) {
  const secret = heldFile(key);
  const history = await (await request("key/history", { name: key.name, routine: !whole })).blob();
  const name = `grow-${secret ? "key" : whole ? "history" : "backup"}-${key.name}.txt`;
  const save = () => (download(name, new Blob([secret ?? "", history])), STAY);
  save();
  const content = [
    `Your browser is saving ${name}.`,
    secret ? `Nothing else can read this key's marks. ${PRIVATE}` : "It has no secret: keep it with your key file.",
    !whole && !secret && "Keep your latest full history too, since this may have only your newest pictures.",
  ];
  return dialog("Keep this file safe", [paragraph(content.filter(Boolean).join(" "))], {
    "I have saved it": () => noteSaved(key, secret ? "both" : "history"),
    "Download again": save,
    Later: null,
  });
}

async function noteSaved(key, part) {
  await ask("key/saved", { name: key.name, part });
  if (part !== "history") sessionStorage.removeItem(`GROW key ${key.fingerprint}`);
  await refreshKeys();
}

export const backUp = (key) => (key.saved || heldFile(key) ? downloadBackup(key) : showFolder(key));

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
    const remedy = "Import fewer at a time, or run “grow-watermark key import” on the server's machine.";
    throw new Error(`These files are too large: the limit is ${limit} MB. ${remedy}`);
  }
  const sent = await Promise.all(files.map(async (file) => ({ name: file.name, data: await base64(file) })));
  const { keys, problems, notes } = await ask("key/import", { files: sent });
  toast(problems.length ? "warning" : "ok", [...keys.map(importNews), ...problems, ...notes].join(" "));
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

export async function repairKey(key) {
  const { notes } = await ask("key/repair", { name: key.name });
  await changed();
  await dialog(`Repaired “${key.name}”`, notes.map((note) => paragraph(note)), { Close: null });
}

export async function editCredit({ name, credit }) {
  const boxes = {
    creator: textBox("Creator", credit.creator),
    copyright: textBox("Copyright line", credit.copyright),
    link: textBox("Contact or licence link", credit.link),
  };
  const label = element("input", { type: "checkbox", ariaLabel: "Label as made with AI", checked: credit.ai_label });
  const text = "Every picture that GROW saves with this key carries these, where anyone can read them.";
  const content = [paragraph(text), ...[...Object.values(boxes), label].map(labelled)];
  const save = () => ask("key/credit", { name, ...valuesOf(boxes), ai_label: label.checked });
  if (await dialog(`Credit for “${name}”`, content, { Save: save, Cancel: null })) await refreshKeys();
}

export async function makeDefault(key) {
  await ask("key/default", { name: key.name });
  await changed();
}
