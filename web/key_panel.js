// GROW Key's panel: which key this is, what becomes of the message, and ways to get another key.

import { facts, statusLine } from "./cards.js";
import { backupWarning, noKeyYet } from "./key_cards.js";
import { importKeys, newKey, onKeys } from "./keys.js";
import { accept, clear, foreignTexts } from "./ownership.js";
import {
  actions,
  allNodes,
  box,
  button,
  element,
  follow,
  isLinked,
  redraw,
  report,
  setWidget,
  strong,
  widgetNamed,
} from "./panel.js";
import { ask } from "./server.js";

const panels = new WeakMap(); // by node

onKeys(() => allNodes().forEach((node) => panels.get(node)?.()));

export function addKeyPanel(node, panel) {
  const use = (key) => key && setWidget(widgetNamed(node, "key_name"), key.default ? "default" : key.name);
  const picker = element("select", { ariaLabel: "Pick a key" });
  picker.onchange = () => use({ name: picker.value });
  listKeys(picker, []);
  const parts = addKeyState(node, (key) => listKeys(picker, key.names));
  const buttons = [button("New key", () => newKey().then(use)), button("Import", () => importKeys().then(use))];
  panel.append(...parts, actions(picker, ...buttons));
}

/** The parts that describe a node's message and its key: `default`, if it has no `key_name`. */
export function addKeyState(node, onKey) {
  const parts = [box("grow-message-state"), box("grow-key-state")];
  const refreshMessage = watch(node, "message", parts[0], async (message) => {
    const { whole } = await ask("message/describe", { message });
    const foreign = await foreignTexts(node);
    return () => (foreign.length ? foreignMessage(foreign, refreshMessage) : messageState(message, whole));
  });
  const refreshKey = watch(node, "key_name", parts[1], async (name = "default") => {
    const key = await ask("key/describe", { name });
    if (key.secret) throw Object.assign(new Error(key.problem), { secret: true });
    return () => (onKey?.(key), keyState(key));
  });

  const refresh = () => [refreshMessage(), refreshKey()];
  panels.set(node, refresh);
  for (const change of ["onAdded", "onConfigure", "onConnectionsChange"]) follow(node, change, refresh);
  return parts;
}

/** Keep `part` describing a widget's value. `describe` asks the server, and gives back what draws the answer. */
function watch(node, name, part, describe) {
  const widget = widgetNamed(node, name);
  let timer;
  async function update() {
    const [mine, asked] = [timer, widget?.value];
    const failed = (error) => {
      if (error.secret && widget.value === asked) discard(error);
      return () => [statusLine("error", error.message)];
    };
    const draw = isLinked(node, name)
      ? () => [box("grow-quiet", `The ${name.replace("_", " ")} comes from another node.`)]
      : await (isLinked(node, "key") && !asked ? () => [] : describe(asked).catch(failed)); // GROW Key speaks for it
    if (mine === timer) redraw(part, draw()); // or else a later answer is on its way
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
  if (widget) follow(widget, "callback", refresh);
  return refresh;
}

function messageState(message, whole) {
  if (!message.trim()) return [box("grow-quiet", "With no name or message, a mark just says “mine”.")];
  const text = whole
    ? "The message is short enough to be hidden in the picture itself."
    : "The picture will hide a code for this message, and your key will remember the words.";
  return [box("grow-quiet", text)];
}

function foreignMessage(texts, refresh) {
  const choices = actions(
    button("It is mine", () => (accept(texts), refresh())),
    button("Clear it", () => (clear(texts), refresh())),
  );
  const why = "It came with this workflow, and your key has never marked it.";
  return [statusLine("warning", strong("Is this message yours? "), why, choices)];
}

function keyState({ state, name, names, problem, key }) {
  if (state === "ready") {
    const fingerprint = element("code", { title: "Public. Compare it to tell keys apart." }, key.fingerprint);
    return [facts({ Key: element("span", {}, `${key.name} `, fingerprint) }), backupWarning(key)];
  }
  if (state === "unmade") return [names.length ? noDefaultKey() : noKeyYet()];
  if (state === "missing") {
    const remedy = names.length ? "pick one of your own below" : "pick “default” below";
    const why = `A shared workflow names its author's key but never carries it: ${remedy}, or import a backup.`;
    return [statusLine("warning", strong(`You have no key “${name}”. `), why)];
  }
  return [statusLine("error", problem)];
}

const noDefaultKey = () =>
  statusLine("info", strong("No default key. "), "Make one of your keys the default in the GROW sidebar.");

function listKeys(picker, names) {
  const heading = element("option", { disabled: true, hidden: true }, "Pick a key");
  picker.replaceChildren(heading, ...[...new Set(["default", ...names])].map((name) => new Option(name)));
  picker.selectedIndex = 0;
}
