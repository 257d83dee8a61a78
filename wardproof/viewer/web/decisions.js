// One stay with all that an agent did in it, above what clinicians gave and the chart itself.
export default function (component) {
  const { sections, violations } = component.data;
  const card = ({ title, meaning, hours }) => readCard(title, `${meaning}. At ${hours.length > 1 ? "hours" : "hour"} ${hours.join(", ")}.`);
  drawScored(component, sections, [
    violations.map(card),
    el("p", { class: "faint" }, "The agent saw only vital signs and the labs that it requested. A treatment is drawn in the hour after it was chosen. The patient did not respond to it."),
  ]);
}
