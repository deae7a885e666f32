// The sidebar's Keys page.

import { facts, nameLine, statusLine } from "./cards.js";
import { atRisk, noKeyYet, unsaved } from "./key_cards.js";
import {
  backUp,
  downloadBackup,
  editCredit,
  importKeys,
  makeDefault,
  newKey,
  onKeys,
  renameKey,
  showFolder,
} from "./keys.js";
import { actions, box, button, counted, element, redraw, strong } from "./panel.js";

const list = box("grow-list");

export const keysPage = box(
  "grow-list",
  actions(
    button("New key", newKey),
    button("Import", () => importKeys()),
  ),
  box("grow-quiet", "Import takes key files, histories, exports and zipped key folders. You can drop them here."),
  list,
  statusLine(
    "info",
    strong("Everyone on a shared server shares its keys. "),
    "Whoever can open this ComfyUI can mark and check with them, and see or delete the recorded pictures. " +
      "Whoever runs the machine can copy them.",
  ),
);

onKeys(({ keys }) => redraw(list, keys.length ? keys.map(keyCard) : [noKeyYet()]));

function keyCard(key) {
  const heading = box("grow-heading", nameLine(key.name), key.default && box("grow-tag", "default"));
  const rename = button("Rename", () => renameKey(key));
  if (key.problem) return box("grow-card grow-key grow-error", heading, key.problem, actions(rename));
  const { creator, copyright, link, ai_label } = key.credit;
  const pictures = key.pictures === null ? "and a damaged record" : counted(key.pictures, "picture");
  return box(
    `grow-card grow-key grow-${atRisk(key) ? "warning" : "ok"}`,
    heading,
    facts({
      Fingerprint: element("code", {}, key.fingerprint),
      "Key file": key.saved ? "backed up" : "not backed up",
      History: `${counted(key.messages, "message")}, ${pictures}`,
      "Not in a backup": unsaved(key),
      Credit: [creator, copyright, link, ai_label && "labelled as AI"].filter(Boolean).join(", ") || "none",
    }),
    actions(
      button("Back up", () => backUp(key)),
      button("Full history", () => downloadBackup(key, { whole: true })),
      button("Show folder", () => showFolder(key)),
    ),
    actions(
      button("Credit", () => editCredit(key)),
      rename,
      !key.default && button("Make default", () => makeDefault(key)),
    ),
  );
}
