// The GROW sidebar, and the drops and pastes that are meant for it.

import { app } from "../../scripts/app.js";
import { check, checkPage } from "./check.js";
import { droppedFiles, picturesAmong } from "./drops.js";
import { atRisk, backupWarning, damageWarning } from "./key_cards.js";
import { importKeys, onKeys, refreshKeys } from "./keys.js";
import { keysPage } from "./keys_page.js";
import { allNodes, box, element, redraw, report } from "./panel.js";
import { addToRecord, recordsPage } from "./records_page.js";
import { marks } from "./subject.js";

const ID = "grow";
const PAGES = { Check: checkPage, Keys: keysPage, Pictures: recordsPage };

const tabs = Object.keys(PAGES).map((name) => element("button", { role: "tab", onclick: () => open(name) }, name));
const [warnings, body] = [box("grow-list"), box("")];
const sidebar = box(
  "grow-sidebar grow-ui",
  element("div", { className: "grow-tabs", role: "tablist", onkeydown: moveTab }, ...tabs),
  warnings,
  body,
);

onKeys(({ keys }) => {
  redraw(warnings, [...keys.map(damageWarning), ...keys.map(backupWarning)]);
  document.body.classList.toggle("grow-at-risk", keys.some(atRisk)); // a dot on the sidebar's icon
});

export function addSidebar() {
  select("Check");
  app.extensionManager.registerSidebarTab({
    id: ID,
    type: "custom",
    title: "GROW",
    tooltip: "GROW watermark: check pictures, and back up keys",
    icon: "pi pi-verified grow-icon",
    render(place) {
      if (sidebar.parentNode === place) return;
      place.style.height = "100%";
      place.replaceChildren(sidebar);
      refreshKeys().catch(report);
    },
    destroy: () => sidebar.remove(),
  });
  // On the way down, since the host would open a dropped picture's workflow.
  window.addEventListener("dragover", (event) => inSidebar(event) && event.preventDefault(), { capture: true });
  window.addEventListener("drop", onDrop, { capture: true });
  window.addEventListener("paste", onPaste, { capture: true });
}

function select(name) {
  for (const tab of tabs) {
    tab.ariaSelected = tab.textContent === name;
    tab.tabIndex = tab.textContent === name ? 0 : -1;
  }
  body.replaceChildren(PAGES[name]);
}

function moveTab(event) {
  const now = tabs.indexOf(event.target);
  const next = { ArrowLeft: now - 1, ArrowRight: (now + 1) % tabs.length, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  event.stopPropagation(); // or the host moves the selected nodes
  tabs.at(next).focus();
  tabs.at(next).click();
}

function open(name) {
  select(name);
  app.extensionManager.sidebarTab.activeSidebarTabId = ID;
  refreshKeys().catch(report);
}

const inSidebar = ({ target }) => target instanceof Node && sidebar.contains(target);

function take(event, transfer) {
  event.preventDefault();
  event.stopPropagation();
  const toRecord = recordsPage.isConnected && inSidebar(event);
  droppedFiles(transfer)
    .then((files) => sortOut(files, toRecord))
    .catch(report);
}

async function sortOut(files, toRecord) {
  if (!files.length) throw new Error("That folder is empty.");
  const pictures = await picturesAmong(files);
  if (toRecord && pictures.length) return addToRecord(pictures);
  open(pictures.length ? "Check" : "Keys");
  return pictures.length ? check(pictures) : importKeys(files);
}

function onDrop(event) {
  const files = [...event.dataTransfer.files];
  if (inSidebar(event) && !files.length) {
    event.preventDefault();
    event.stopPropagation();
    report(new Error("That is a link, not a file. Copy the picture and paste it here, or save it first."));
  } else if (inSidebar(event) || isForChecking(event, files)) {
    take(event, event.dataTransfer);
  }
}

/** In a workflow that only checks, a picture is there to be checked. Its loader can take just one. */
function isForChecking(event, files) {
  const nodes = allNodes();
  const checks = nodes.some(({ type }) => type.startsWith("GROWExtract"));
  const makes = nodes.some(({ type }) => marks(type) || /Save|Sampler/.test(type));
  const pictures = files.filter(({ type }) => /^(image|video)\//.test(type));
  if (!checks || makes || !pictures.length || event.target.closest?.("[role=dialog]")) return false;
  return files.length > 1 || !nodeUnder(event)?.onDragDrop;
}

function nodeUnder({ target, clientX, clientY }) {
  const { graph } = app.canvas;
  const id = target.closest?.("[data-node-id]")?.dataset.nodeId;
  return id ? graph.getNodeById(id) : graph.getNodeOnPos(...app.clientPosToCanvasPos([clientX, clientY]));
}

/** The open Check page takes a pasted picture, unless a loader is selected to take it. */
function onPaste(event) {
  const files = [...event.clipboardData.files];
  const forLoader = [...app.canvas.selectedItems].some((item) => item.pasteFiles) && !sidebar.matches(":hover");
  if (files.length && checkPage.isConnected && !forLoader) take(event, event.clipboardData);
}
