// Draws the blocks of reports/blocks.py. A table with `choices` has rows that can be clicked.
function cell(content) {
  if (typeof content === "string") return content;
  const look = content.alarm ? "alarm" : content.good ? "good" : content.strong ? "strong" : null;
  const beneath = (content.beneath ?? []).map((line) => el("div", { class: "faint" }, line));
  return [el("span", { class: look }, content.text), beneath];
}

function table({ header, rows, left, choices }, choose) {
  const side = (column) => (column < left ? null : "figure");
  const row = (cells, rowIndex) =>
    el(
      "tr",
      choices ? { class: "choice", onclick: () => choose(choices[rowIndex]) } : {},
      cells.map((content, column) =>
        el(
          "td",
          { class: side(column), colspan: content.span },
          choices && column === 0 ? el("button", {}, cell(content)) : cell(content),
        ),
      ),
    );
  const titles = header.map((title, column) => el("th", { class: side(column), scope: "col" }, title));
  return el("table", {}, el("thead", {}, el("tr", {}, titles)), el("tbody", {}, rows.map(row)));
}

// Each step is a box, and what leaves before the next stands beside the line between them.
function flow({ steps }) {
  const box = (look, lines) => el("div", { class: look }, lines.map((line) => el("div", {}, line)));
  const step = ([kept, left], index) =>
    el("li", {}, box("kept", kept), index + 1 < steps.length && el("div", { class: "between" }, left.length > 0 && box("left", left)));
  return el("ol", { class: "flow", "aria-label": "Flow diagram" }, steps.map(step));
}

const KINDS = {
  contents: () => null,
  section: ({ text }) => el("h2", {}, text),
  heading: ({ text }) => el("h3", {}, text),
  paragraph: ({ lead, text }) => el("p", {}, lead && el("b", {}, `${lead} `), text),
  note: ({ text }) => el("p", { class: "faint" }, text),
  notice: ({ lines, good }) => el("div", { class: good ? "notice done" : "notice", role: "status" }, lines.map((line) => el("p", {}, line))),
  terms: ({ rows }) => el("dl", {}, rows.map(([term, content]) => [el("dt", {}, term), el("dd", {}, cell(content))])),
  together: ({ blocks }, choose) => el("div", {}, blocks.map((block) => KINDS[block.kind](block, choose))),
  table,
  flow,
};

export default function ({ data, parentElement, setTriggerValue }) {
  const choose = (choice) => setTriggerValue("chosen", choice);
  rootOf(parentElement).replaceChildren(KINDS.together({ blocks: data }, choose));
}
