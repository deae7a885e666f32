// A question that stays open, with whatever was typed, until an answer works.

import { actions, box, element, whileBusy } from "./panel.js";

export const STAY = Symbol("the dialog stays open");

/**
 * `choices` maps each button's text to what it does, the usual choice first. Gives what the chosen one
 * returns, or nothing after Escape. An error is shown in the dialog.
 */
export function dialog(title, content, choices) {
  const problem = element("div", { className: "grow-problem", role: "alert" });
  const buttons = Object.keys(choices).map((text, index) =>
    element("button", { value: text, className: index ? "" : "grow-primary" }, text),
  );
  const form = element("form", {}, box("grow-title", title), ...content, problem, actions(...buttons));
  const frame = element("dialog", { className: "grow-dialog grow-ui", ariaLabel: title }, form);
  let answer;
  frame.onkeydown = (event) => event.stopPropagation(); // or the host's shortcuts act behind it
  async function choose(choice) {
    const outcome = await choices[choice]?.();
    if (outcome === STAY) return;
    answer = outcome;
    frame.close();
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(form, () => choose(event.submitter.value)).catch(({ message }) => (problem.textContent = message));
  };
  document.body.append(frame);
  frame.showModal();
  return new Promise((resolve) => {
    frame.onclose = () => {
      frame.remove();
      resolve(answer);
    };
  });
}

export const paragraph = (...text) => element("p", {}, ...text);

export const textBox = (ariaLabel, value = "") => element("input", { ariaLabel, value, spellcheck: false });

/** A control under its `ariaLabel`, or beside it if it is a tick box. */
export const labelled = (control) => element("label", { className: "grow-field" }, control.ariaLabel, control);

export const valuesOf = (boxes) => Object.fromEntries(Object.entries(boxes).map(([name, { value }]) => [name, value]));
