// What must be settled when Run is pressed: that there is a key, and that the message is the user's own.

import { api } from "../../scripts/api.js";
import { STAY, dialog, paragraph } from "./dialog.js";
import { downloadBackup, heldFile, importKeys, makeKey, refreshKeys } from "./keys.js";
import { accept, clear, foreignTexts, keyNameOf } from "./ownership.js";
import { allNodes, box, dismissToasts, element, follow, isLinked, report, widgetNamed } from "./panel.js";
import { ask } from "./server.js";
import { marks } from "./subject.js";

let stopped = false; // the host shows why in a toast that never goes by itself

function stop(why) {
  stopped = true;
  throw new Error(`GROW ran nothing${why}`);
}

/** The host waits for a widget's value before it queues, and queues nothing if that throws. */
export function settleBeforeMarking(node) {
  const widget = widgetNamed(node, "message");
  const serialize = widget.serializeValue;
  let queueing = false; // an export asks for the value too
  follow(widget, "beforeQueued", () => {
    if (stopped) dismissToasts();
    [queueing, stopped] = [true, false];
  });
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
  const marksNow = (each) => marks(each.type) || widgetNamed(each, "mark_strength")?.value > 0;
  const active = (each) => marksNow(each) && each.mode === LiteGraph.ALWAYS;
  return marks(node.type) || (node.isOutputConnected(0) && allNodes().some(active));
}

async function settleKey(node) {
  const { state } = await ask("key/describe", { name: keyNameOf(node) }).catch(() => ({})); // the run says why
  if (state !== "unmade") return;
  const text = "A key is the secret that makes your marks, and the only thing that can find them again. " +
    "When this run ends, you get it as a file to keep.";
  const key = await dialog("You need a GROW key", [paragraph(text)], {
    "Make my key": () => makeKey("default"),
    "Import mine": importDefault,
    Cancel: null,
  });
  if (!key) stop(", since it needs a key to mark with.");
  if (heldFile(key)) backUpAfterRun(key);
}

/** Not before, since the file must also hold that run's message and pictures. */
function backUpAfterRun({ fingerprint }) {
  const events = ["success", "error", "interrupted"].map((end) => `execution_${end}`);
  async function backUp() {
    const key = (await refreshKeys()).keys.find((each) => each.fingerprint === fingerprint);
    if (key && heldFile(key)) await downloadBackup(key);
  }
  function ended() {
    for (const event of events) api.removeEventListener(event, ended);
    backUp().catch(report);
  }
  for (const event of events) api.addEventListener(event, ended);
}

async function importDefault() {
  const key = await importKeys();
  if (key && !key.default) throw new Error(`Import the key file of “${key.name}” too, or make it the default.`);
  return key ?? STAY;
}

async function settleMessage(marker) {
  const texts = await foreignTexts(marker);
  if (!texts.length) return;
  const place = ({ node }) => `${node.title} (#${node.id})`;
  const shown = (text) => element("div", { className: "grow-message", dir: "auto" }, text.widget.value);
  const content = [
    ...texts.map((text) => box("", shown(text), box("grow-quiet", `in ${place(text)}`))),
    paragraph("This came with the workflow, and your key has never marked it. It may be its author's name."),
  ];
  const mine = await dialog("Mark your pictures with this?", content, {
    "No, clear it": () => clear(texts),
    "Yes, it is mine": () => (accept(texts), true),
  });
  if (!mine) stop(`. Type your own name into ${place(texts[0])}, and run again.`);
  await settleMessage(marker);
}
