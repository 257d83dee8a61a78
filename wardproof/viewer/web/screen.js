// The layout and keys that a case has, whether it is being read or reviewed.
const HELD_KEYS = ["arrowup", "arrowdown", "pageup", "pagedown"]; // any other acts once, however long it is held
const LIST_KEYS = /^(Arrow|Page|Home|End)/;

const readCard = (title, summary, note) =>
  el("div", { class: "card" }, el("b", {}, `${title}: `), summary, note && el("q", {}, note));

// `keys` maps a key to what it does, and `inField` says if that holds while typing in a field.
// `chart` is a flowsheet or a scan, and `subject` what the server sent for it.
function drawScreen(root, { data, subject, title, beside, chart, panel, move, keys, inField = () => false, busy = () => false }) {
  const to = (id) => () => id && move({ case: id });
  const actions = {
    arrowleft: to(data.previous),
    arrowright: to(data.following),
    "+": () => chart.zoomBy(2),
    "=": () => chart.zoomBy(2),
    "-": () => chart.zoomBy(0.5),
    "shift+arrowleft": () => chart.panBy(-0.5),
    "shift+arrowright": () => chart.panBy(0.5),
    ...chart.keys,
    ...keys,
  };
  const { patient, synthetic } = subject;
  root.replaceChildren(
    el(
      "header",
      { onmousedown: keepFocus },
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
    const control = event.ctrlKey || event.metaKey || event.altKey ? "control+" : "";
    const shift = event.shiftKey && (control ? event.key !== "Enter" : event.key.startsWith("Arrow")) ? "shift+" : "";
    const key = control + shift + event.key.toLowerCase();
    const pressing = key === "enter" && target.matches("a, summary, button:not([aria-pressed])");
    // A closed list would take an arrow or a letter for another answer. Space or Alt and ↓ opens it.
    const picks = LIST_KEYS.test(event.key) ? !event.altKey : !control && /^\S$/.test(event.key);
    if (picks && target.matches("select")) event.preventDefault();
    const typing = target.matches("input:not([type=range]), textarea");
    if (!actions[key] || pressing || (typing && !inField(key, target))) return;
    event.preventDefault();
    event.stopPropagation();
    if ((!event.repeat || HELD_KEYS.includes(key)) && !root.inert) actions[key]();
  };
  // A link in the top bar keeps the focus after a click, and would take the Enter that is meant to save.
  const leaveLink = () => document.activeElement?.matches("a") && document.activeElement.blur();
  leaveLink();
  document.addEventListener("click", (event) => event.detail && leaveLink(), { signal: listening.signal });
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

// A case that was opened from one of a report's lists, with the way back to that list.
function drawListed(root, { data, move, keys, ...screen }) {
  const back = () => move({ case: "" });
  drawScreen(root, {
    ...screen,
    data,
    move,
    title: data.number ? `${data.list}: ${data.number} of ${data.cases}` : "One case",
    beside: keyed("Back to the list", "Esc", { onclick: back }),
    keys: { escape: back, ...keys },
  });
}
