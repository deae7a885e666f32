// What all the panels share: building elements, sitting in a node, and telling the user.

import { app } from "../../scripts/app.js";

const MARGIN = 10; // around a DOM widget on the canvas
const SEVERITIES = { ok: "success", info: "info", warning: "warn", error: "error" };

/** Strings become text nodes, so that no message is ever parsed as HTML. Absent children are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const box = (className, ...children) => element("div", { className }, ...children);

export const strong = (text) => element("strong", {}, text);

export const actions = (...children) => box("grow-actions", ...children);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Ignores presses while `act` is under way, and is not disabled, which would lose the focus. */
export async function whileBusy(control, act) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = true;
  try {
    await act();
  } finally {
    control.ariaDisabled = null;
  }
}

/** What `act` throws becomes a toast. */
export function button(text, act, className = "") {
  const made = element("button", { type: "button", className }, text);
  made.onclick = () => whileBusy(made, act).catch(report);
  return made;
}

/** Replace the children. If a button among them has the focus, the one in its place gets it. */
export function redraw(parent, children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  parent.replaceChildren(...children.filter(Boolean));
  buttons()[focused]?.focus({ preventScroll: true });
}

/** Add a last widget that is as tall as its content, and is saved nowhere. */
export function addPanel(node) {
  const content = box("grow-panel");
  let height = 0;
  const widget = node.addDOMWidget("grow_panel", "grow_panel", box("grow-frame", content), {
    serialize: false,
    hideOnZoom: false,
    margin: MARGIN,
    getMinHeight: () => height,
    getMaxHeight: () => height,
  });
  widget.serialize = false;

  new ResizeObserver(() => {
    if (!content.offsetWidth) return; // off screen or collapsed, which says nothing of its height
    height = content.offsetHeight && content.offsetHeight + 2 * MARGIN;
    makeRoom(node);
  }).observe(content);

  return content;
}

function makeRoom(node) {
  const needed = node.computeSize()[1];
  if (needed > node.size[1]) node.setSize([node.size[0], needed]);
  node.setDirtyCanvas(true, true);
}

/** The Vue renderer takes the wheel on its way down to a node, so only a listener above it can keep it. */
export function keepWheel() {
  const keep = (event) => {
    const panel = event.target.closest?.(".grow-panel");
    if (panel?.scrollHeight > panel?.clientHeight && !event.ctrlKey && !event.metaKey) event.stopPropagation();
  };
  window.addEventListener("wheel", keep, { capture: true, passive: true });
}

/** Run `after` whenever the host calls this one object's `method`. */
export function follow(object, method, after) {
  const before = object[method];
  object[method] = function (...args) {
    const result = before?.apply(this, args);
    after(...args);
    return result;
  };
}

export const widgetNamed = (node, name) => node?.widgets?.find((widget) => widget.name === name);

export const isLinked = (node, name) => node.inputs.find((input) => input.name === name)?.link != null;

/** The node that is wired to this input, if any. */
export const sourceOf = (node, name) =>
  node.graph && isLinked(node, name) && node.getInputNode(node.findInputSlot(name));

/** As a step that can be undone. */
export function setWidget(widget, value) {
  app.canvas.emitBeforeChange();
  widget.value = value;
  widget.callback?.(value);
  app.canvas.emitAfterChange();
  app.canvas.setDirty(true);
}

/** The nodes of the open workflow, with those inside its subgraphs. */
export function allNodes() {
  const root = app.rootGraph;
  return [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
}

/** Each goes by itself, since toasts cover Run. What must stay in view belongs on a panel. */
export function toast(level, detail) {
  const life = 4000 + 40 * detail.length;
  app.extensionManager.toast.add({ severity: SEVERITIES[level], summary: "GROW", detail, life });
}

/** Front end 1.32.9 calls it `removeAll`. */
export function dismissToasts() {
  const { dismissAll, removeAll } = app.extensionManager.toast;
  (dismissAll ?? removeAll)();
}

export const report = (error) => toast("error", error.message);
