// What the nodes say as they run. It goes on their cards, and a warning that may be missed there into a toast.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { toast } from "./panel.js";
import { receive, runOf } from "./results.js";
import { marksAreOff, unmarkedSavers } from "./subject.js";

const GATHER = 500; // milliseconds, in which a batch says all that it has to

let queued = 0;
let toasted = false; // once, until the queue is empty
const warnings = [];

export function showNotices() {
  const on = (event, act) => api.addEventListener(event, ({ detail }) => act(detail));
  on("status", (status) => {
    queued = status?.exec_info.queue_remaining ?? 0;
    toasted &&= queued > 0;
  });

  on("executed", async ({ prompt_id, node, output }) => {
    if (!output?.grow_status && !output?.grow_readings) return;
    // App mode hides the cards, and shows the text of only some runs.
    if (output.grow_readings && !app.canvas.canvas.offsetWidth) toast("info", output.text.join(" "));
    const fleeting = queued > 1; // the next run takes the card away
    if (!(await receive(prompt_id, node, output)) || fleeting) output.grow_status?.forEach(warn);
  });

  // The host keeps an error's text in its log, and blanks out the paths there.
  on("execution_error", async ({ prompt_id, node_id, exception_type, exception_message }) => {
    if (!exception_type?.includes("grow_core.")) return;
    const { folders = {} } = (await runOf(prompt_id)) ?? {};
    const shorten = (text, [name, path]) => text.replaceAll(path, name);
    const text = Object.entries(folders).reduce(shorten, exception_message.trim());
    toast("error", text);
    receive(prompt_id, `${node_id}`, { grow_status: [{ level: "error", text }] });
  });

  on("execution_start", async ({ prompt_id }) => {
    const run = await runOf(prompt_id);
    if (!run || !marksAreOff(run)) return;
    const text = (saver) => `${saver} saves without a mark, since a GROW node is bypassed.`;
    for (const saver of unmarkedSavers(run)) warn({ level: "warning", text: text(saver) });
  });

  let said = []; // in this run, by a patch, which has no output of its own
  on("grow.notice", (notice) => {
    const { prompt_id, patch, text } = notice;
    said = said.filter((each) => each.prompt_id === prompt_id);
    if (said.some((each) => each.text === text)) return; // a tiled upscaler repeats it for every tile
    said.push(notice);
    if (prompt_id && patch) receive(prompt_id, patch, { grow_status: said.filter((each) => each.patch === patch) });
    warn(notice);
  });
}

function warn({ level, text }) {
  if (level !== "warning" || (toasted && !warnings.length)) return;
  toasted = queued > 0;
  if (warnings.push(text) > 1) return;
  setTimeout(() => {
    const [first, ...others] = warnings.splice(0);
    toast("warning", others.length ? `${first} And ${others.length} more.` : first);
  }, GATHER);
}
