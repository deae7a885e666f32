// The editor's entry point: gives each GROW node its panel.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { readingCards, statusLines } from "./cards.js";
import { addKeyPanel, refreshKeyPanels } from "./key_panel.js";
import { allNodes, element, toast } from "./panel.js";
import { addResults, followRuns, restoreResults } from "./results.js";
import { connectVaes, followVaes, noteOldNodes, wantVae } from "./vae.js";

const addStatus = (node) => addResults(node, "grow_status", statusLines);

function addGuidance(node) {
  addStatus(node);
  wantVae(node);
}

const PANELS = {
  GROWKey: addKeyPanel,
  GROWGuidedKSampler: addGuidance,
  GROWModelPatch: addGuidance,
  GROWMarkImage: addStatus,
  GROWStressTest: addStatus,
  GROWExtract: (node) => addResults(node, "grow_readings", readingCards),
};

/** Each text once a run, since a tiled upscaler repeats it for every tile. A patch keeps its own in view. */
function showNotices() {
  let said = [];
  api.addEventListener("execution_start", () => (said = []));
  api.addEventListener("grow.notice", ({ detail }) => {
    if (said.some(({ text }) => text === detail.text)) return;
    said.push(detail);
    const id = detail.patch?.split(":").at(-1);
    const patch = allNodes().find((node) => node.comfyClass === "GROWModelPatch" && `${node.id}` === id);
    patch?.onExecuted({ grow_status: said.filter((each) => each.patch === detail.patch) });
    if (!patch || detail.level !== "ok") toast(detail.level, detail.text);
  });
}

app.registerExtension({
  name: "GROW",

  setup() {
    const href = new URL("grow.css", import.meta.url).href;
    document.head.append(element("link", { rel: "stylesheet", href }));
    followRuns();
    showNotices();
    followVaes();
    // Any run may have made the default key.
    for (const end of ["success", "error", "interrupted"]) {
      api.addEventListener(`execution_${end}`, refreshKeyPanels);
    }
  },

  nodeCreated(node) {
    PANELS[node.comfyClass]?.(node);
  },

  beforeConfigureGraph: noteOldNodes,
  afterConfigureGraph: connectVaes,
  onNodeOutputsUpdated: restoreResults,
  refreshComboInNodes: refreshKeyPanels,
});
