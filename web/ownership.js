// Whose message a node holds. A workflow names no key but by a label that anyone may share, so a message is
// taken for someone else's if it came with the workflow, was not typed here, and this key never marked it.

import { allNodes, follow, isLinked, setWidget, sourceOf, widgetNamed } from "./panel.js";
import { ask } from "./server.js";

const STORED = "GROW own messages";
const TEXTS = ["recipients", "message"];
const OPAQUE = ["IMAGE", "LATENT", "MODEL", "CONDITIONING", "VIDEO"]; // no name travels in these
const KEPT = 30;

const arrived = new WeakMap(); // by node: the texts that it was loaded or pasted with

const ownMessages = () => JSON.parse(localStorage.getItem(STORED) ?? "[]");

function remember(message, instead) {
  const others = ownMessages().filter((each) => each !== message && each !== instead);
  localStorage.setItem(STORED, JSON.stringify([message, ...others].slice(0, KEPT)));
}

/** Each `{ node, widget }` whose text can reach this input, through any nodes and subgraphs. */
function textsInto(node, name, seen = new Set()) {
  const link = node.graph && isLinked(node, name) && node.graph.getLink(node.inputs[node.findInputSlot(name)].link);
  if (!link) {
    const widget = widgetNamed(node, name);
    return typeof widget?.value === "string" && widget.type !== "combo" ? [{ node, widget }] : [];
  }
  return textsAlong(link, node.graph, seen);
}

function textsAlong(link, graph, seen) {
  if (!link || seen.has(link)) return [];
  seen.add(link);
  if (link.originIsIoNode) {
    const outer = allNodes().filter((each) => each.subgraph === graph);
    return outer.flatMap((each) => textsInto(each, graph.inputs[link.origin_slot].name, seen));
  }
  const source = graph.getNodeById(link.origin_id);
  if (source.subgraph) {
    return textsAlong(source.resolveSubgraphOutputLink(link.origin_slot)?.link, source.subgraph, seen);
  }
  const inputs = source.inputs.filter(({ type }) => source.isVirtualNode || !OPAQUE.includes(type));
  const names = new Set([...inputs, ...(source.widgets ?? [])].map(({ name }) => name));
  const wireless = source.isVirtualNode && source.getInputLink(link.origin_slot); // as of other packs' Get nodes
  return [...textsAlong(wireless, graph, seen), ...[...names].flatMap((name) => textsInto(source, name, seen))];
}

export const keyNameOf = (node) => widgetNamed(sourceOf(node, "key") || node, "key_name")?.value ?? "default";

const textsOf = (node) => TEXTS.flatMap((name) => textsInto(node, name));

export function followMessage(node) {
  const note = () => arrived.set(node, new Set(textsOf(node).map(({ widget }) => widget.value)));
  for (const loaded of ["onConfigure", "onAfterGraphConfigured"]) follow(node, loaded, note);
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

const cameWith = (node, text) => Boolean(arrived.get(node)?.has(text));

/** The texts that would be marked, and may be someone else's. Recipients come before the message. */
export async function foreignTexts(node) {
  for (const input of TEXTS) {
    const texts = textsInto(node, input);
    const verdicts = await Promise.all(texts.map(({ widget }) => isForeign(node, input, widget.value)));
    if (verdicts.includes(true)) return texts.filter((_, index) => verdicts[index]);
  }
  return [];
}

/** Of recipients, the first stands for all. A secret is refused, and never shown. */
async function isForeign(node, input, text) {
  if (!/[^\s\p{P}]/u.test(text) || !cameWith(node, text) || ownMessages().includes(text)) return false;
  const message = input === "message" ? text : text.trim().split("\n")[0];
  return ask("message/describe", { message, name: keyNameOf(node) }).then(
    ({ known }) => !known,
    ({ secret }) => !secret,
  );
}

export const accept = (texts) => texts.forEach(({ widget }) => remember(widget.value));

export const clear = (texts) => texts.forEach(({ widget }) => setWidget(widget, ""));
