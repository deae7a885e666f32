// GROW Key's panel: which key this is, what becomes of the message, and ways to get another key.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { facts, statusLine } from "./cards.js";
import { addPanel, allNodes, box, element, follow, toast, widgetNamed } from "./panel.js";

const panels = new WeakMap(); // by node

export function addKeyPanel(node) {
  const parts = { message: box("grow-message-state"), key: box("grow-key-state") };
  const picker = keyPicker(node);
  const buttons = [button("New key", () => newKey(node)), button("Import", () => chooseBackup(node))];
  addPanel(node).fill(parts.message, parts.key, box("grow-actions", picker, ...buttons));

  const refreshMessage = watch(node, "message", parts.message, async (message) => {
    const { whole } = await ask("message/describe", { message });
    return () => messageState(message, whole);
  });
  const refreshKey = watch(node, "key_name", parts.key, async (name) => {
    const key = await ask("key/describe", { name });
    return () => {
      listKeys(picker, key.names);
      return keyState(key);
    };
  });

  const refresh = () => [refreshMessage(), refreshKey()];
  panels.set(node, refresh);
  for (const change of ["onAdded", "onConfigure", "onConnectionsChange"]) follow(node, change, refresh);
}

export function refreshKeyPanels() {
  for (const node of allNodes()) panels.get(node)?.();
}

/** Keep `part` describing a widget's value. `describe` asks the server, and gives back what draws the answer. */
function watch(node, name, part, describe) {
  const widget = widgetNamed(node, name);
  let timer;
  async function update() {
    const mine = timer;
    const asked = widget.value;
    const linked = node.isInputConnected(node.findInputSlot(name));
    const draw = linked
      ? () => box("grow-quiet", `The ${name.replace("_", " ")} comes from another node.`)
      : await describe(asked).catch((error) => {
          if (error.secret && widget.value === asked) discard(error);
          return () => statusLine("error", error.message);
        });
    if (mine === timer) part.replaceChildren(draw()); // or else a later answer is on its way
  }
  function discard(secret) {
    widget.value = ""; // or a saved workflow would hold it
    node.setDirtyCanvas(true);
    report(secret);
  }
  function refresh() {
    clearTimeout(timer);
    timer = setTimeout(update, 120);
  }
  follow(widget, "callback", refresh);
  return refresh;
}

async function ask(route, request) {
  const reply = await api.fetchApi(`/grow/${route}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Grow-Editor": "1" },
    body: JSON.stringify(request),
  });
  const answer = await reply.json().catch(() => ({ error: `ComfyUI answered with status ${reply.status}.` }));
  if (answer.secret) throw Object.assign(new Error(answer.error ?? answer.problem), { secret: true });
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function messageState(message, whole) {
  if (!message.trim()) return box("grow-quiet", "With no message, a mark just says “mine”.");
  return whole
    ? statusLine("ok", strong("Travels whole. "), "The key alone reads it back.")
    : statusLine("info", strong("Needs the ledger. "), "The text stays in the key's folder; keep that backed up.");
}

function keyState({ state, name, names, fingerprint, folder, problem }) {
  if (state === "ready") {
    const steps = folder.split(/(?<=[\\/])/).flatMap((step) => [step, element("wbr", {})]);
    const path = element("code", { title: "Keep a private copy: it holds the secret." }, ...steps);
    return box("grow-card", facts({ Fingerprint: element("code", {}, fingerprint), "Back up": path }));
  }
  if (state === "unmade") {
    return statusLine("info", strong("No key yet. "), "It is made when you first mark a picture, or import yours.");
  }
  if (state === "missing") {
    const remedy = names.length ? "pick one of your own below" : "pick “default” below";
    const why = `A shared workflow names its author's key but never carries it: ${remedy}, or import a backup.`;
    return statusLine("warning", strong(`You have no key “${name}”. `), why);
  }
  return statusLine("error", problem);
}

const strong = (text) => element("strong", {}, text);

const button = (text, onclick) => element("button", { type: "button", onclick }, text);

function keyPicker(node) {
  const picker = element("select", { ariaLabel: "Pick a key" });
  picker.onchange = () => {
    useKey(node, picker.value);
    picker.selectedIndex = 0;
  };
  listKeys(picker, []);
  return picker;
}

function listKeys(picker, names) {
  const heading = element("option", { disabled: true, hidden: true }, "Pick a key");
  picker.replaceChildren(heading, ...[...new Set(["default", ...names])].map((name) => new Option(name)));
  picker.selectedIndex = 0;
}

function useKey(node, name) {
  const widget = widgetNamed(node, "key_name");
  app.canvas.emitBeforeChange(); // makes it a step that can be undone
  widget.value = name;
  widget.callback(name);
  app.canvas.emitAfterChange();
  node.setDirtyCanvas(true);
  refreshKeyPanels();
}

const report = (error) => toast("error", error.message);

async function newKey(node) {
  const message = "Name it with letters, digits, - or _";
  const name = await app.extensionManager.dialog.prompt({ title: "New GROW key", message });
  if (!name) return;
  await ask("key/new", { name }).then((key) => {
    useKey(node, key.name);
    toast("info", `Made the key “${key.name}”. Back up ${key.folder} now: no other key can read its marks.`);
  }, report);
}

function chooseBackup(node) {
  const chooser = element("input", { type: "file" });
  chooser.onchange = () => importBackup(node, chooser.files[0]).catch(report);
  chooser.click();
}

async function importBackup(node, file) {
  const { name, created, messages, lost } = await ask("key/import", { backup: await file.text() });
  useKey(node, name);
  const outcome = created ? `Imported the key as “${name}”` : `You already had this key, as “${name}”`;
  toast("ok", `${outcome}. Messages in the backup: ${messages}.`);
  if (lost) toast("warning", `The backup is cut off or damaged. Messages lost: ${lost}. Export it again.`);
}
