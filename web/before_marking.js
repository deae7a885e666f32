// What must be settled when Run is pressed: that there is a key, and that the message is the user's own.

import { STAY, dialog, paragraph } from "./dialog.js";
import { confirmDownload, heldFile, importKeys, makeKey } from "./keys.js";
import { acceptMessage, isForeign, keyNameOf, messageWidget } from "./ownership.js";
import { allNodes, element, follow, isLinked, setWidget, widgetNamed } from "./panel.js";
import { ask } from "./server.js";
import { marks } from "./subject.js";

/** The host waits for a widget's value before it queues, and queues nothing if that throws. */
export function settleBeforeMarking(node) {
  const widget = widgetNamed(node, "message");
  const serialize = widget.serializeValue;
  let queueing = false; // an export asks for the value too
  follow(widget, "beforeQueued", () => (queueing = true));
  follow(widget, "afterQueued", () => (queueing = false));
  widget.serializeValue = async (...args) => {
    const due = queueing && isMarkedWith(node);
    queueing = false;
    if (due) {
      if (!isLinked(node, "key") && !isLinked(node, "key_name")) await settleKey(node);
      await settleMessage(node);
    }
    return serialize ? serialize.apply(widget, args) : widget.value;
  };
}

function isMarkedWith(node) {
  const active = (each) => marks(each.type) && each.mode === LiteGraph.ALWAYS;
  return marks(node.type) || (node.isOutputConnected(0) && allNodes().some(active));
}

async function settleKey(node) {
  const { state } = await ask("key/describe", { name: keyNameOf(node) }).catch(() => ({})); // the run says why
  if (state !== "unmade") return;
  const text = "A key is the secret that makes your marks, and the only thing that can find them again.";
  const key = await dialog("You need a GROW key", [paragraph(text)], {
    "Make and download": () => makeKey("default"),
    "Import mine": importDefault,
    Cancel: null,
  });
  if (!key) throw new Error("GROW ran nothing, since it needs a key to mark with.");
  if (heldFile(key)) await confirmDownload(key);
}

async function importDefault() {
  const key = await importKeys();
  if (key && !key.default) throw new Error(`Import the key file of “${key.name}” too, or make it the default.`);
  return key ?? STAY;
}

async function settleMessage(node) {
  if (!(await isForeign(node))) return;
  const widget = messageWidget(node);
  const content = [
    element("div", { className: "grow-message", dir: "auto" }, widget.value),
    paragraph("This message came with the workflow, and your key has never marked it. It may be its author's name."),
  ];
  const mine = await dialog("Mark your pictures with this?", content, {
    "No, clear it": () => setWidget(widget, ""),
    "Yes, it is mine": () => (acceptMessage(node), true),
  });
  if (!mine) throw new Error(`GROW ran nothing. Type your own name into ${node.title}, and run again.`);
}
