// Connects the graph's VAE to a sampler node that is new, or was saved before it had that input.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { allNodes, follow } from "./panel.js";

const waiting = new WeakSet(); // once wired, a node is the user's to unwire

export function wantVae(node) {
  waiting.add(node);
  follow(node, "onConfigure", (saved) => saved.growLacksVae || waiting.delete(node));
  follow(node, "onAdded", () => setTimeout(connectVaes));
}

/** By the time that a node is configured, the host has added the inputs that it lacked. */
export function noteOldNodes({ nodes, definitions }) {
  for (const saved of [nodes, ...(definitions?.subgraphs ?? []).map((each) => each.nodes)].flat()) {
    if (saved?.type?.startsWith("GROW")) saved.growLacksVae = !saved.inputs?.some(({ name }) => name === "vae");
  }
}

export function followVaes() {
  api.addEventListener("graphChanged", connectVaes); // the VAE may come after the node
}

export function connectVaes() {
  if (app.configuringGraph) return;
  for (const node of allNodes().filter((each) => waiting.has(each))) {
    const input = node.findInputSlot("vae");
    const sources = vaesIn(node.graph);
    if (!node.isInputConnected(input) && sources.length === 1) sources[0].connect(node, input);
    if (node.isInputConnected(input)) waiting.delete(node);
  }
}

/** A checkpoint's own VAE does not count beside one that is in use. */
function vaesIn(graph) {
  const passesOn = (node) => node.isVirtualNode || node.inputs.some(({ type }) => type === "VAE");
  const loaded = graph.nodes
    .filter((node) => node.mode === LiteGraph.ALWAYS && !passesOn(node))
    .flatMap((node) =>
      node.outputs.flatMap((output, slot) =>
        output.type === "VAE" ? { output, connect: (target, input) => node.connect(slot, target, input) } : [],
      ),
    );
  const used = loaded.filter(({ output }) => output.links?.length);
  return used.length ? used : loaded;
}
