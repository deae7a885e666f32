// A key, and how safe it is, in plain words.

import { statusLine } from "./cards.js";
import { backUp } from "./keys.js";
import { actions, button, counted, strong } from "./panel.js";

/** Whether losing this machine would lose marks or their text. */
export const atRisk = (key) => !key.problem && (!key.saved || key.unsaved_messages > 0);

export function backupWarning(key) {
  if (!atRisk(key)) return null;
  const loss = key.saved
    ? `The text of ${counted(key.unsaved_messages, "long message")} of “${key.name}” is only on this machine.`
    : `If the key “${key.name}” is lost, nothing can read its marks.`;
  const line = statusLine("warning", strong("Not backed up. "), loss, actions(button("Back up", () => backUp(key))));
  line.classList.add("grow-backup");
  return line;
}

export const noKeyYet = () =>
  statusLine("info", strong("No key yet. "), "You make one when you first mark a picture. If you have one, import it.");
