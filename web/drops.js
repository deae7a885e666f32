// The files in a drop, with those inside its folders and zips.

import { send } from "./server.js";

const BACKUP = /\.(txt|sqlite)$/i;

/** It must be called during the event, after which the browser hides the folders. */
export function droppedFiles({ items }) {
  const dropped = [...items].filter(({ kind }) => kind === "file");
  const each = (item, entry = item.webkitGetAsEntry()) => (entry?.isDirectory ? filesIn(entry) : item.getAsFile());
  return Promise.all(dropped.map((item) => each(item))).then((files) => files.flat());
}

/** Each is named by its path from the dropped folder. */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1), { type: file.type })];
  }
  const [reader, files] = [entry.createReader(), []];
  const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await more(); batch.length; batch = await more()) {
    for (const each of batch) files.push(...(await filesIn(each)));
  }
  return files;
}

/** The files to look at, with zips opened. Gives none if these are a backup of keys. */
export async function picturesAmong(files) {
  if (files.some(({ name }) => /(^|\/)key\.txt$/i.test(name))) return [];
  const found = [];
  for (const file of files) found.push(...(/\.zip$/i.test(file.name) ? await unzip(file) : [file]));
  return found.every(({ name }) => BACKUP.test(name)) ? [] : found.filter(({ name }) => !isLitter(name));
}

const isLitter = (name) => /(^|\/)(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*)$/i.test(name);

async function unzip(file) {
  const form = await (await send("unzip", file)).formData();
  return [...form].map(([name, data]) => new File([data], `${file.name}/${decodeURIComponent(name)}`));
}
