// Keeps a node's panel true to its last run: back after a tab switch, gone once it could mislead.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { addPanel, allNodes, follow, widgetNamed } from "./panel.js";

const panels = new WeakMap(); // by node

class Results {
  output = undefined; // what the node last sent, with the `grow_subject` that it speaks of
  queuedSubject = undefined;
  queueing = false; // from Run until the host knows the run's id
  awaited = false; // a run has started and not yet reached this node
  watched = new WeakSet();

  constructor(node, field, render) {
    Object.assign(this, { node, field, render, panel: addPanel(node) });
    this.panel.widget.beforeQueued = () => {
      Object.assign(this, { queueing: true, queuedSubject: subjectOf(node) });
    };
    this.panel.widget.afterQueued = () => (this.queueing = false);
    this.show();
  }

  /** The key of this node's output in the host's stores. */
  get locator() {
    const { graph, id } = this.node;
    return graph.isRootGraph ? `${id}` : `${graph.id}:${id}`;
  }

  receive(output) {
    if (!output?.[this.field]) return;
    output.grow_subject = this.queuedSubject;
    this.awaited = false;
    this.keep(output);
  }

  /** The host restores a tab from these stores, but can miss an output, and never drops a stale one. */
  keep(output) {
    const tab = app.extensionManager.workflow.activeWorkflow.changeTracker;
    for (const outputs of [app.nodeOutputs, (tab.nodeOutputs ??= {})]) outputs[this.locator] = output;
    this.show(output);
  }

  show(output = this.output) {
    this.output = output;
    const items = (output && this.isCurrent(output) && output[this.field]) || [];
    const drawn = JSON.stringify(items);
    if (drawn !== this.drawn) this.panel.fill(...this.render(items)); // or it would lose its scroll position
    this.drawn = drawn;
  }

  isCurrent(output) {
    for (const widget of subjectWidgets(this.node)) {
      // A dropped file changes its widget, but is no change of the graph to the host.
      if (!this.watched.has(widget)) follow(widget, "callback", () => this.node.graph && this.show());
      this.watched.add(widget);
    }
    output.grow_subject ??= subjectOf(this.node);
    return output.grow_subject === subjectOf(this.node);
  }
}

/** `render` turns the list that the node sends as `field` into elements. */
export function addResults(node, field, render) {
  const results = new Results(node, field, render);
  panels.set(node, results);
  follow(node, "onExecuted", (output) => results.receive(output));
}

export function restoreResults(outputs) {
  for (const results of allResults()) results.show(outputs[results.locator]);
}

export function followRuns() {
  const on = (event, act) =>
    api.addEventListener(event, ({ detail }) => allResults().forEach((results) => act(results, detail)));
  on("execution_start", (results) => (results.awaited = true));
  on("execution_error", (results) => results.awaited && results.keep({}));
  on("graphChanged", (results) => results.show());
  // A read can finish before the reply to Run arrives, and the host then drops its result.
  on("executed", (results, { node, output }) => {
    if (results.queueing && node === results.locator) results.receive(output);
  });
}

const allResults = () => allNodes().flatMap((node) => panels.get(node) ?? []);

const sourceOf = (node, input) => node.getInputNode(node.findInputSlot(input));

function subjectWidgets(node) {
  const file = widgetNamed(sourceOf(node, "image"), "image");
  return [file, widgetNamed(sourceOf(node, "key"), "key_name")].filter(Boolean);
}

/** The picture and the key that a result speaks of, as far as the nodes next to it say. */
function subjectOf(node) {
  return JSON.stringify([sourceOf(node, "image")?.id, ...subjectWidgets(node).map(({ value }) => value)]);
}
