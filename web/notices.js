// What the server says while a run is under way.

import { api } from "../../scripts/api.js";
import { toast } from "./panel.js";
import { receive } from "./results.js";

const GATHER = 500; // milliseconds, in which a batch says all that it has to

/** A patch keeps its notices in view. Its warnings make one toast until the queue is empty. */
export function showNotices() {
  let [run, said, warnings, toasted] = [undefined, [], [], false];
  api.addEventListener("execution_start", ({ detail }) => ([run, said] = [detail.prompt_id, []]));
  api.addEventListener("status", ({ detail }) => (toasted &&= detail?.exec_info.queue_remaining > 0));
  api.addEventListener("grow.notice", ({ detail }) => {
    if (said.some(({ text }) => text === detail.text)) return; // a tiled upscaler repeats it for every tile
    said.push(detail);
    if (detail.patch) receive(run, detail.patch, { grow_status: said.filter((n) => n.patch === detail.patch) });
    if (detail.level !== "warning" || (toasted && !warnings.length)) return;
    if (warnings.push(detail.text) === 1) setTimeout(warn, GATHER);
    toasted = true;
  });

  function warn() {
    const [first, ...others] = warnings.splice(0);
    toast("warning", others.length ? `${first} And ${others.length} more.` : first);
  }
}
