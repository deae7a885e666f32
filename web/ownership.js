// Whose message a node holds. A workflow names no key but by a label that anyone may share, so a message is
// taken for someone else's if it came with the workflow, was not typed here, and this key never marked it.

import { allNodes, follow, isLinked, sourceOf, widgetNamed } from "./panel.js";

const STORED = "GROW own messages";
const KEPT = 30;

const arrived = new WeakMap(); // by node: the message that it was loaded or pasted with

const ownMessages = () => JSON.parse(localStorage.getItem(STORED) ?? "[]");

function remember(message, instead) {
  const others = ownMessages().filter((each) => each !== message && each !== instead);
  localStorage.setItem(STORED, JSON.stringify([message, ...others].slice(0, KEPT)));
}

/** The widget that holds the text: the node's own, or the one that is wired to it. */
export function messageWidget(node, name = "message") {
  const link = node.graph && isLinked(node, name) && node.getInputLink(node.findInputSlot(name));
  const outer = link?.originIsIoNode && allNodes().find((each) => each.subgraph === node.graph);
  const wired = outer
    ? messageWidget(outer, node.graph.inputs[link.origin_slot].name)
    : link && sourceOf(node, name)?.widgets?.find(({ value }) => typeof value === "string");
  return wired || widgetNamed(node, name);
}

export const keyNameOf = (node) => widgetNamed(sourceOf(node, "key") || node, "key_name")?.value ?? "default";

export function followMessage(node) {
  const widget = widgetNamed(node, "message");
  let typed;
  for (const loaded of ["onConfigure", "onAfterGraphConfigured"]) {
    follow(node, loaded, () => arrived.set(node, messageWidget(node).value));
  }
  // Loading calls this too, before `arrived` is set. The length keeps a pasted secret out of the browser's store.
  follow(widget, "callback", () =>
    setTimeout(() => {
      if (widget.value === arrived.get(node) || /[0-9a-f\s]{64}/i.test(widget.value)) return;
      remember(widget.value, typed);
      typed = widget.value;
    }),
  );
}

/** `known` is whether the key has marked this message before. */
export function isForeign(node, known) {
  const { value } = messageWidget(node);
  return !known && value.trim() !== "" && value === arrived.get(node) && !ownMessages().includes(value);
}

export const acceptMessage = (node) => remember(messageWidget(node).value);
