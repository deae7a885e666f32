// Shows each result on its node for as long as the open workflow is the one that it speaks of.
// The host hands a result to whichever node has that id now, so its own stores are not used.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { allNodes, follow, widgetNamed } from "./panel.js";
import { ask } from "./server.js";
import { factsOf, filesOf, graphOf, marks, subjectOf, takesFile, unmarkedSavers } from "./subject.js";

const KEPT = 200; // results, for other tabs and for undo

const views = new WeakMap(); // by node
const watched = new WeakSet();
const listeners = [];
let results = []; // newest first
let latestRun;

/** `render` turns `{ output, files, isFile, unmarked }`, or nothing, into the elements of `part`. */
export function addResults(node, part, render) {
  views.set(node, { part, render });
  part.replaceChildren(...render());
}

export function followRuns() {
  const on = (event, act) => api.addEventListener(event, ({ detail }) => act(detail));
  on("execution_cached", ({ prompt_id, nodes }) => results.length && takeBack(prompt_id, nodes));
  for (const end of ["interrupted", "error"]) on(`execution_${end}`, ({ node_id }) => clearSheet(`${node_id}`));
  on("graphChanged", showResults);
  // These change what a node holds, and the host may not call that a change of the graph.
  for (const event of ["pointerup", "keyup"]) {
    window.addEventListener(event, () => setTimeout(showResults), { capture: true });
  }
}

/** Gives whether the result is now in view. */
export async function receive(promptId, id, output) {
  const run = await runOf(promptId);
  if (!run?.prompt[id]) return false;
  const subject = subjectOf(run, id);
  const unmarked = marks(run.prompt[id].class_type) ? unmarkedSavers(run) : [];
  const source = { files: filesOf(run, id), isFile: takesFile(run, id), unmarked };
  const result = { id, promptId, graph: graphOf(run.workflow, id), subject, output, ...source };
  const same = (other) => other.id === id && `${other.subject}` === `${subject}`;
  results = [result, ...results.filter((other) => !same(other))].slice(0, KEPT);
  showResults();
  return app.canvas.graph.nodes.some((node) => views.get(node)?.shown === result);
}

/** What a run will work out again is void from its start, whether it ends, fails or is cancelled. */
async function takeBack(promptId, cached) {
  const run = await runOf(promptId);
  if (!run) return;
  const facts = factsOf(run.workflow);
  const stands = (result) => result.promptId === promptId || cached.includes(result.id);
  results = results.filter((result) => stands(result) || !holds(result, facts));
  showResults();
}

/** The host's preview would go on showing the last picture's sheet, as if it were of the one that was stopped. */
function clearSheet(id) {
  const test = app.rootGraph.getNodeById(id);
  if (test?.type !== "GROWStressTest") return;
  for (const preview of test.getOutputNodes(0) ?? []) {
    const { [preview.id]: _, ...others } = app.nodeOutputs;
    app.nodeOutputs = others;
    preview.images = preview.imgs = undefined;
    const drawn = widgetNamed(preview, "$$canvas-image-preview"); // on front end 1.32.9 it throws with no picture
    if (drawn) preview.removeWidget(drawn);
    preview.setDirtyCanvas(true);
  }
}

/** For when a name may stand for another key, or a key for other pictures. */
export function forgetResults() {
  results = [];
  showResults();
  for (const listener of listeners) listener();
}

export const onForgetting = (listener) => listeners.push(listener);

/** Nothing for a run that no editor queued. */
export function runOf(id) {
  if (latestRun?.id !== id) latestRun = { id, asked: ask("run/describe", { id }).catch(() => null) };
  return latestRun.asked.then((run) => (run?.workflow?.nodes ? run : null));
}

const holds = (result, facts) => result.subject.every((fact) => facts.has(fact));

export function showResults() {
  const nodes = allNodes().filter((node) => views.has(node));
  if (app.configuringGraph || !nodes.length) return;
  const candidates = nodes.map((node) => results.filter((result) => isOf(result, node)));
  const facts = candidates.flat().length && factsOf(app.rootGraph.serialize());
  nodes.forEach((node, index) => {
    const [view, result] = [views.get(node), candidates[index].find((each) => holds(each, facts))];
    if (result !== view.shown) view.part.replaceChildren(...view.render(result)); // or it would lose its scroll
    view.shown = result;
  });
  if (facts) watchFiles();
}

const isOf = ({ id, graph }, node) =>
  id.split(":").at(-1) === `${node.id}` && graph === (node.graph.isRootGraph ? "" : node.graph.id);

/** A dropped or pasted file changes its loader's widget once the upload ends, and nothing else tells of it. */
function watchFiles() {
  for (const widget of allNodes().flatMap((node) => node.widgets ?? [])) {
    if (widget.type === "combo" && !watched.has(widget)) follow(widget, "callback", () => setTimeout(showResults));
    watched.add(widget);
  }
}
