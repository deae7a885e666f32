// The editor's entry point: gives each GROW node its panel, and adds the sidebar.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { settleBeforeMarking } from "./before_marking.js";
import { addKeyPanel, addKeyState } from "./key_panel.js";
import { refreshKeys } from "./keys.js";
import { readingCards, statusCards } from "./node_cards.js";
import { showNotices } from "./notices.js";
import { followMessage } from "./ownership.js";
import { addPanel, box, element, keepWheel, widgetNamed } from "./panel.js";
import { foldExpertInputs, makeFindable } from "./plain.js";
import { addResults, followRuns, showResults } from "./results.js";
import { addSidebar } from "./sidebar.js";
import { connectVaes, followVaes, noteOldNodes, wantVae } from "./vae.js";

/** The host may drop this module, which must cost no more than its patterns. */
async function filledIn(text) {
  const utils = await import("../../scripts/utils.js").catch(() => ({}));
  return utils.applyTextReplacements?.(app, text) ?? text;
}

function furnish(node) {
  const type = node.comfyClass;
  foldExpertInputs(node);
  // The host fills in %date:…% and %Node.widget% for its own save nodes alone.
  const prefix = widgetNamed(node, "filename_prefix");
  if (prefix) prefix.serializeValue = () => filledIn(prefix.value);
  const panel = addPanel(node);
  if (widgetNamed(node, "message")) {
    followMessage(node);
    settleBeforeMarking(node);
    if (type === "GROWKey") return addKeyPanel(node, panel);
    panel.append(...addKeyState(node));
  }
  if (type === "GROWGuidedKSampler" || type === "GROWModelPatch") wantVae(node);
  addResults(node, panel.appendChild(box("grow-list")), type.startsWith("GROWExtract") ? readingCards : statusCards);
}

const refresh = () => refreshKeys().catch(console.warn);

app.registerExtension({
  name: "GROW",

  setup() {
    const href = new URL("grow.css", import.meta.url).href;
    document.head.append(element("link", { rel: "stylesheet", href }));
    addSidebar();
    followRuns();
    followVaes();
    showNotices();
    keepWheel();
    refresh();
    // Any run may have made the default key, or added to a key's history.
    for (const end of ["success", "error", "interrupted"]) api.addEventListener(`execution_${end}`, refresh);
  },

  nodeCreated(node) {
    if (node.comfyClass?.startsWith("GROW")) furnish(node);
  },

  afterConfigureGraph() {
    connectVaes();
    showResults();
  },

  beforeConfigureGraph: noteOldNodes,
  beforeRegisterVueAppNodeDefs: makeFindable,
  refreshComboInNodes: refresh,
});
