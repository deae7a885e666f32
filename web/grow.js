// The editor's entry point: gives each GROW node its panel.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { readingCards, statusLines } from "./cards.js";
import { addKeyPanel, refreshKeyPanels } from "./key_panel.js";
import { element, toast } from "./panel.js";
import { addResults, followRuns, restoreResults } from "./results.js";

const addStatus = (node) => addResults(node, "grow_status", statusLines);

const PANELS = {
  GROWKey: addKeyPanel,
  GROWGuidedKSampler: addStatus,
  GROWMarkImage: addStatus,
  GROWStressTest: addStatus,
  GROWExtract: (node) => addResults(node, "grow_readings", readingCards),
};

/** Each text once a run, since a tiled upscaler repeats it for every tile. */
function showNotices() {
  const said = new Set();
  api.addEventListener("execution_start", () => said.clear());
  api.addEventListener("grow.notice", ({ detail: { level, text } }) => {
    if (!said.has(text)) toast(level, text);
    said.add(text);
  });
}

app.registerExtension({
  name: "GROW",

  setup() {
    const href = new URL("grow.css", import.meta.url).href;
    document.head.append(element("link", { rel: "stylesheet", href }));
    followRuns();
    showNotices();
    // Any run may have made the default key.
    for (const end of ["success", "error", "interrupted"]) {
      api.addEventListener(`execution_${end}`, refreshKeyPanels);
    }
  },

  nodeCreated(node) {
    PANELS[node.comfyClass]?.(node);
  },

  onNodeOutputsUpdated: restoreResults,
  refreshComboInNodes: refreshKeyPanels,
});
