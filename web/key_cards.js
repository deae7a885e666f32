// A key, and how safe it is, in plain words.

import { statusLine } from "./cards.js";
import { backUp, repairKey } from "./keys.js";
import { actions, button, counted, strong } from "./panel.js";

/** What a backup would save besides the key itself, in words. */
export function unsaved({ unsaved_messages: messages, unsaved_pictures: pictures, unsaved_credit: credit }) {
  const parts = [messages && counted(messages, "long message"), pictures && counted(pictures, "recorded picture")];
  return [...parts, credit && "your credit"].filter(Boolean).join(", ");
}

export const atRisk = (key) => !key.problem && (!key.saved || Boolean(unsaved(key)));

export function damageWarning(key) {
  const mend = actions(button("Repair", () => repairKey(key)));
  return key.damage?.length > 0 && statusLine("error", key.damage.join(" "), mend);
}

export function backupWarning(key) {
  if (!atRisk(key)) return null;
  const loss = key.saved
    ? `Only this machine has these of “${key.name}”: ${unsaved(key)}.`
    : `If the key “${key.name}” is lost, nothing can read its marks.`;
  const line = statusLine("warning", strong("Not backed up. "), loss, actions(button("Back up", () => backUp(key))));
  line.classList.add("grow-backup");
  return line;
}

export const noKeyYet = () =>
  statusLine("info", strong("No key yet. "), "You make one when you first mark a picture. If you have one, import it.");
