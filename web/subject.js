// What a result speaks of: the facts of the queued workflow that it depends on. It holds while they all do.

const READERS = ["GROWKey", "GROWExtract", "GROWExtractVideo", "GROWStressTest"];
const SEED_CONTROLS = ["fixed", "increment", "decrement", "randomize"];

/** `run` has the `workflow` and the `prompt` that the server ran. `id` is a node of that prompt. */
export function subjectOf({ workflow, prompt }, id) {
  const links = linksOf(workflow);
  const sources = (node) => links.filter(({ to }) => to === node).map(({ from }) => from);
  const targets = (node) => links.filter(({ from }) => from === node).map(({ to }) => to);
  // The prompt knows the links that other packs make without wires, and the workflow knows the reroutes.
  const ran = reach([id], (node) => linkedInputs(prompt, node)).map(outermost);
  const [above, below] = [reach(ran, sources), reach([outermost(id)], targets)];
  return [
    ...workflow.nodes.filter((node) => above.includes(`${node.id}`)).map((node) => nodeFact(node, workflow)),
    // "Marked" must go once Save Image takes its pictures from elsewhere.
    ...links.filter(({ from }) => below.includes(from)).map(({ fact }) => fact),
  ];
}

export function factsOf(workflow) {
  const links = linksOf(workflow).map(({ fact }) => fact);
  return new Set([...workflow.nodes.map((node) => nodeFact(node, workflow)), ...links]);
}

/** The id of the graph that holds the node: "" for the workflow's own. */
export function graphOf(workflow, id) {
  const inner = (graph, step) =>
    subgraphOf(
      graph?.nodes.find((node) => `${node.id}` === step),
      workflow,
    );
  const steps = id.split(":").slice(0, -1);
  return steps.length ? steps.reduce(inner, workflow)?.id : "";
}

/** The files that the node's pictures came from, as their loaders name them. */
export function filesOf({ prompt }, id) {
  const pictures = (node) => linkedInputs(prompt, node, /image|pixels|video|frames|^on_|^any|source|destination/);
  const loaders = reach([id], pictures).map((node) => prompt[node].inputs.image ?? prompt[node].inputs.file);
  return loaders.filter((name) => typeof name === "string");
}

/** Whether the node's picture is a file just as it was loaded. */
export function takesFile({ prompt }, id) {
  const { image, video } = prompt[id].inputs;
  return /^Load(Image|Video)/.test(prompt[(image ?? video)?.[0]]?.class_type);
}

export const marks = (type) => type.startsWith("GROW") && !READERS.includes(type);

export function marksAreOff({ workflow }) {
  const nodes = [workflow, ...(workflow.definitions?.subgraphs ?? [])].flatMap((graph) => graph.nodes);
  const holdsMarks = (node) => marks(node.type) || subgraphOf(node, workflow)?.nodes.some(holdsMarks);
  return nodes.some((node) => node.mode && holdsMarks(node));
}

/** The titles of the nodes that save pictures which passed through no node that marks. */
export function unmarkedSavers({ prompt }) {
  const isMarked = (id) =>
    reach([id], (node) => linkedInputs(prompt, node)).some((node) => marks(prompt[node].class_type));
  const saves = ({ class_type, inputs }) => /Save/.test(class_type) && (inputs.images || inputs.video);
  return Object.keys(prompt)
    .filter((id) => saves(prompt[id]) && !isMarked(id))
    .map((id) => `${prompt[id]._meta?.title ?? prompt[id].class_type} (#${id})`);
}

function linkedInputs(prompt, id, names = /./) {
  const isLink = ([name, value]) => names.test(name) && Array.isArray(value) && value[0] in prompt;
  return Object.entries(prompt[id].inputs).flatMap((input) => (isLink(input) ? [input[1][0]] : []));
}

const outermost = (id) => id.split(":")[0];

function reach(starts, next) {
  const seen = new Set(starts);
  for (const node of seen) for (const other of next(node)) seen.add(other);
  return [...seen];
}

const subgraphOf = (node, workflow) => workflow.definitions?.subgraphs?.find(({ id }) => id === node?.type);

/** Inputs go by name, since the host renumbers them when it queues. */
function inputsOf(node, graph) {
  return (node.inputs ?? []).flatMap(({ name, link: id }) => {
    const link = graph.links?.find((each) => (each.id ?? each[0]) === id);
    if (!link) return [];
    const [from, slot] = Array.isArray(link) ? link.slice(1) : [link.origin_id, link.origin_slot];
    return { from: `${from}`, to: `${node.id}`, fact: JSON.stringify([from, slot, node.id, name]) };
  });
}

const linksOf = (graph) => graph.nodes.flatMap((node) => inputsOf(node, graph));

function nodeFact(node, workflow, graph = workflow) {
  const inner = subgraphOf(node, workflow);
  const contents = inner?.nodes.map((each) => nodeFact(each, workflow, inner)).sort();
  const inputs = inputsOf(node, graph).map(({ fact }) => fact);
  return JSON.stringify([node.id, node.type, node.mode, valuesOf(node, inner), inputs.sort(), contents]);
}

/** Seeds move on as soon as a run is queued. So numbers count only in nodes that work on a picture, or ours. */
function valuesOf(node, isSubgraph) {
  const values = Object.values(node.widgets_values ?? []);
  const takesPicture = node.inputs?.some(({ type, link }) => ["IMAGE", "VIDEO"].includes(type) && link != null);
  const exact = !isSubgraph && (takesPicture || node.type.startsWith("GROW"));
  return values.filter(
    (value, index) => typeof value === "string" || (exact && !SEED_CONTROLS.includes(values[index + 1])),
  );
}
