// Makes the nodes easy to find, and keeps what few people need out of the way.

import { follow, isLinked, widgetNamed } from "./panel.js";

const ALIASES = {
  GROWKey: ["signature", "secret", "backup"],
  GROWExtract: ["check", "detect", "verify", "read", "is this mine"],
  GROWExtractVideo: ["check", "detect", "verify", "read", "is this mine", "clip"],
  GROWStressTest: ["robustness", "survive"],
};
const MARKING = ["sign", "protect", "copyright", "invisible mark"];
const EXPERT = ["key_name", "start_percent", "end_percent", "hold", "blind"];

/** Here, since ComfyUI 0.3.76 has no aliases. Its front end, 1.32.9, searches names alone. */
export function makeFindable(definitions) {
  for (const definition of definitions.filter(({ name }) => name.startsWith("GROW"))) {
    definition.search_aliases = ["watermark", ...(ALIASES[definition.name] ?? MARKING)];
    if (!/watermark/i.test(definition.display_name)) definition.display_name += " (watermark)";
  }
}

/** A value that was changed is never hidden from whoever opens the workflow. */
export function foldExpertInputs(node) {
  const widgets = (node.widgets ?? []).filter(({ name }) => EXPERT.includes(name));
  const defaults = widgets.map(({ value }) => value);
  for (const widget of widgets) {
    widget.advanced = widget.options.advanced = true;
    // The canvas of front end 1.32.9 would leave a gap in its place.
    const get = () => (node.showAdvanced ? undefined : () => [0, -4]);
    if (!node.getLayoutWidgets) Object.defineProperty(widget, "computeSize", { get, configurable: true });
  }
  const recipients = widgetNamed(node, "recipients"); // or it fills the node, and passes for the message's box
  if (recipients) recipients.options.getMaxHeight = () => 110;
  follow(node, "onConfigure", () => {
    const changed = ({ name, value }, index) => value !== defaults[index] || isLinked(node, name);
    if (widgets.some(changed)) node.showAdvanced = true;
  });
}
