// The layout and keys that a case has, whether it is being read or reviewed.
const CALLS = { septic: "Septic", not_septic: "Not septic", cannot_tell: "Cannot tell" };

const keyed = (text, key, attributes) => el("button", { type: "button", ...attributes }, text, " ", el("kbd", { "aria-hidden": "true" }, key));

function described({ call, onset_hour, confidence }) {
  const onset = onset_hour === null ? "" : `, onset at hour ${onset_hour}`;
  return CALLS[call] + onset + (confidence ? `, ${confidence} confidence` : "");
}

const readCard = (title, read) =>
  el("div", { class: "card" }, el("b", {}, `${title}: `), described(read), read.note && el("q", {}, read.note));

// `keys` maps a key to what it does, and `inField` says if that holds while typing in a field.
function drawScreen(root, { data, title, beside, chart, panel, move, keys, inField = () => false, busy = () => false }) {
  const to = (id) => () => id && move({ case: id });
  const actions = {
    arrowleft: to(data.previous),
    arrowright: to(data.following),
    "+": () => chart.zoomBy(2),
    "=": () => chart.zoomBy(2),
    "-": () => chart.zoomBy(0.5),
    "shift+arrowleft": () => chart.panBy(-0.5),
    "shift+arrowright": () => chart.panBy(0.5),
    ...keys,
  };
  const { patient, synthetic } = data.flowsheet;
  root.replaceChildren(
    el(
      "header",
      { onmousedown: (event) => event.target.closest("button") && event.preventDefault() }, // so Enter still saves
      el("h2", {}, title),
      el("span", { class: "patient" }, patient, el("span", { class: "faint" }, ` · ${data.case_id}`)),
      synthetic && el("span", { class: "badge" }, "Synthetic patient"),
      el("span", { class: "gap" }),
      beside,
      el("button", { "aria-label": "Zoom out", title: "Zoom out (-)", onclick: actions["-"] }, "−"),
      el("button", { "aria-label": "Zoom in", title: "Zoom in (+)", onclick: actions["+"] }, "+"),
      keyed("Previous", "←", { disabled: !data.previous, onclick: actions.arrowleft }),
      keyed("Next", "→", { disabled: !data.following, onclick: actions.arrowright }),
    ),
    chart.node,
    el("aside", {}, panel),
  );
  root.dataset.case = data.case_id;
  root.inert = false;
  chart.draw();
  root.listening?.abort();
  const listening = (root.listening = new AbortController());
  const onKey = (event) => {
    if (!root.isConnected) return listening.abort();
    // A key that is pressed while an answer is on its way is meant for a case not yet seen.
    if (busy() && event.key.length === 1) return event.preventDefault();
    const target = event.composedPath()[0];
    const shifted = event.shiftKey && event.key.startsWith("Arrow") ? "shift+" : "";
    const key = (event.ctrlKey || event.metaKey || event.altKey ? "control+" : shifted) + event.key.toLowerCase();
    const pressing = key === "enter" && target.matches("a, summary, button:not([aria-pressed])");
    if (!actions[key] || pressing || (target.matches("input, textarea, select") && !inField(key, target))) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat && !root.inert) actions[key]();
  };
  document.addEventListener("keydown", onKey, { capture: true, signal: listening.signal });
}

// Ask for another case. Until it comes, no key can be meant for it, so none is taken.
function mover(root, setTriggerValue) {
  return (address) => {
    root.inert = true;
    clearTimeout(root.waiting);
    root.waiting = setTimeout(async () => {
      // Streamlit can take a minute to connect again after a restart, but a new page will load.
      const up = root.isConnected && (await fetch("/api/presence").catch(() => null));
      if (up && root.inert) location.search = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...address });
      else root.inert = false;
    }, 5000);
    setTriggerValue("chosen", address);
  };
}
