// Whose message a node holds. A workflow names no key but by a label that anyone may share, so a message is
// taken for someone else's if it came with the workflow, was not typed here, and this key never marked it.

import { allNodes, follow, isLinked, sourceOf, widgetNamed } from "./panel.js";
import { ask } from "./server.js";

const STORED = "GROW own messages";
const TEXTS = ["recipients", "message"];
const KEPT = 30;

const arrived = new WeakMap(); // by node: the texts that it was loaded or pasted with

const ownMessages = () => JSON.parse(localStorage.getItem(STORED) ?? "[]");

function remember(message, instead) {
  const others = ownMessages().filter((each) => each !== message && each !== instead);
  localStorage.setItem(STORED, JSON.stringify([message, ...others].slice(0, KEPT)));
}

/** The widget that holds the text: the node's own, or the one that is wired to it. */
function textWidget(node, name) {
  const link = node.graph && isLinked(node, name) && node.getInputLink(node.findInputSlot(name));
  const outer = link?.originIsIoNode && allNodes().find((each) => each.subgraph === node.graph);
  const wired = outer
    ? textWidget(outer, node.graph.inputs[link.origin_slot].name)
    : link && sourceOf(node, name)?.widgets?.find(({ value }) => typeof value === "string");
  return wired || widgetNamed(node, name);
}

export const keyNameOf = (node) => widgetNamed(sourceOf(node, "key") || node, "key_name")?.value ?? "default";

const textWidgets = (node) =>
  TEXTS.map((name) => textWidget(node, name)).filter((widget) => typeof widget?.value === "string");

/** The one whose text would be marked: a list of recipients takes the message's place. */
export const messageWidget = (node) => textWidgets(node).find(({ value }) => value.trim()) ?? textWidgets(node).at(-1);

export function followMessage(node) {
  for (const loaded of ["onConfigure", "onAfterGraphConfigured"]) {
    follow(node, loaded, () =>
      arrived.set(
        node,
        textWidgets(node).map(({ value }) => value),
      ),
    );
  }
  for (const widget of TEXTS.map((name) => widgetNamed(node, name)).filter(Boolean)) {
    let typed;
    // Loading calls this too, before `arrived` is set. The pattern keeps a pasted secret out of the browser's store.
    follow(widget, "callback", () =>
      setTimeout(() => {
        if (cameWith(node, widget.value) || /[0-9a-f\s]{64}/i.test(widget.value)) return;
        remember(widget.value, typed);
        typed = widget.value;
      }),
    );
  }
}

const cameWith = (node, text) => Boolean(arrived.get(node)?.includes(text));

/** Whether the text that would be marked may be someone else's. Of recipients, the first stands for all. */
export async function isForeign(node) {
  const widget = messageWidget(node);
  const text = widget.value.trim();
  if (!text || !cameWith(node, widget.value) || ownMessages().includes(widget.value)) return false;
  const message = widget === textWidget(node, "message") ? text : text.split("\n")[0];
  const asked = ask("message/describe", { message, name: keyNameOf(node) });
  return asked.then(
    ({ known }) => !known,
    ({ secret }) => !secret,
  ); // a secret is refused, and never shown
}

export const acceptMessage = (node) => remember(messageWidget(node).value);
