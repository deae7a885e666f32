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

/** Add a last widget that is as tall as its content, and is saved nowhere. */
export function addPanel(node) {
  const content = box("grow-panel");
  content.dataset.captureWheel = "true"; // or the Vue renderer zooms instead of scrolling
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

  return { widget, fill: (...children) => content.replaceChildren(...children) };
}

function makeRoom(node) {
  const needed = node.computeSize()[1];
  if (needed > node.size[1]) node.setSize([node.size[0], needed]);
  node.setDirtyCanvas(true, true);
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

/** The nodes of the open workflow, with those inside its subgraphs. */
export function allNodes() {
  const root = app.rootGraph;
  return [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
}

/** Only good news goes away by itself: the rest asks for something, such as a backup. */
export function toast(level, detail) {
  const life = level === "ok" ? 6000 : undefined;
  app.extensionManager.toast.add({ severity: SEVERITIES[level], summary: "GROW", detail, life });
}
