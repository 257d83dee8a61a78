// Search reports, tie phrases to labels, and review soft labels. Nothing is kept in the address.
const KINDS = {
  all: "All",
  affirmed: "Affirmed",
  unreviewed: "To review",
  confirmed: "Confirmed",
  rejected: "Rejected",
  negated: "Negated",
  history: "In the history",
};
const SENSES = { affirmed: "affirmed", negated: "negated", history: "in the clinical history" };
const PAGE = 25;
const formatCount = (count) => count.toLocaleString("en");
const marked = (parts) => parts.map(([text, sense]) => (sense ? el("mark", { class: sense, title: SENSES[sense] }, text) : text));
const key = (name) => [" ", el("kbd", { "aria-hidden": "true" }, name)];
const fill = (node, ...children) => (node.replaceChildren(), filled(node, {}, children));
const field = (label, more) => el("input", { "aria-label": label, placeholder: label, autocomplete: "off", spellcheck: "false", ...more });

function start(root, data, signal) {
  // `topic` is a phrase or a label. `queue` holds still while its reports are decided.
  const now = { overview: null, topic: {}, groups: {}, kind: "", queue: [], at: 0, rows: [], report: null, decided: new Map() };
  const ask = (action, fields) => post(`studies/${action}`, { ...data, ...fields });
  const phrase = field("Word or phrase; * ends a stem", { class: "phrase", maxlength: 200 });
  const label = field("Label, which the PDF prints in lower case", { list: "known", maxlength: 64 });
  const [known, status] = [el("datalist", { id: "known" }), el("span", { role: "status" })];
  const [labels, tabs, list, sheet] = ["labels", "tabs", "list", "sheet"].map((name) => el("div", { class: name }));

  // Steps run one at a time, in the order asked.
  let waiting = 0;
  let last = Promise.resolve();
  const step = (act) => (event) => {
    event?.preventDefault?.();
    root.setAttribute("aria-busy", ++waiting > 0);
    last = last.then(async () => {
      try {
        fill(status);
        await act();
      } catch (error) {
        fill(status, el("span", { class: "alarm" }, error.message));
      }
      if (now.overview) draw();
      root.setAttribute("aria-busy", --waiting > 0);
    });
  };

  async function browse(topic, kind) {
    const groups = await ask(topic.label ? "labelled" : "search", topic);
    kind ??= Object.keys(groups).find((group) => groups[group].length) ?? Object.keys(groups)[0];
    Object.assign(now, { topic, groups, kind, queue: groups[kind], rows: [], report: null, decided: new Map(), before: null });
    await show(0);
  }

  async function show(at) {
    const number = now.queue[at];
    if (!number) return;
    const first = at - (at % PAGE);
    const listed = now.rows.some((row) => row.number === number);
    const [report, rows] = await Promise.all([
      ask("open", { ...now.topic, number }),
      listed ? now.rows : ask("excerpts", { ...now.topic, numbers: now.queue.slice(first, first + PAGE) }),
    ]);
    Object.assign(now, { at, report, rows });
  }

  async function decide(name, verdict) {
    const { report } = now;
    now.overview = await ask("decide", { label: name, number: report.number, verdict });
    report.labels[name] = now.overview.standing;
    if (name !== now.topic.label) return;
    now.decided.set(report.number, now.overview.standing);
    if (!verdict) return;
    now.before = now.at;
    if (now.at + 1 === now.queue.length) fill(status, "That was the last in this list.");
    await show(now.at + 1);
  }

  // A verdict moves on to the next report, so if this one has none, the last is meant.
  async function takeBack() {
    const judged = () => ["confirmed", "rejected"].includes(now.report.labels[now.topic.label]);
    if (!judged() && now.before !== null) await show(now.before);
    if (judged()) await decide(now.topic.label, null);
  }

  async function tie() {
    now.overview = await ask("tie", { label: label.value, phrase: phrase.value });
    phrase.value = label.value = "";
    root.getRootNode().activeElement?.blur();
    await browse({ label: now.overview.label }, "unreviewed");
  }

  async function untie(name, words) {
    now.overview = await ask("untie", { label: name, phrase: words });
    [phrase.value, label.value] = [words, name]; // so that one click ties it again
    await browse(now.overview.labels.some((label) => label.name === name) ? { label: name } : {});
  }

  const labelCard = ({ name, phrases, counts }) =>
    el(
      "section",
      { "aria-label": name, "aria-current": name === now.topic.label && "true" },
      el("button", { class: "name", onclick: step(() => browse({ label: name })) }, name),
      el("div", { class: "faint" }, Object.entries(counts).map(([status, count]) => `${formatCount(count)} ${KINDS[status].toLowerCase()}`).join(", ")),
      phrases.map((words) =>
        el("span", { class: "chip" }, words, el("button", { "aria-label": `Untie ${words}`, title: "Untie", onclick: step(() => untie(name, words)) }, "×")),
      ),
    );

  function verdictRow([name, standing]) {
    const isTopic = name === now.topic.label;
    const choice = (text, verdict, letter) =>
      el("button", { "aria-pressed": String(standing === verdict), onclick: step(() => decide(name, standing === verdict ? null : verdict)) }, text, isTopic && key(letter));
    return el(
      "div",
      { class: isTopic ? "verdict own" : "verdict", role: "group", "aria-label": `Verdict on ${name}` },
      el("span", {}, name, el("span", { class: "faint" }, standing === "unreviewed" && " soft label")),
      choice("Confirm", "confirmed", "Y"),
      choice("Reject", "rejected", "N"),
    );
  }

  function drawReport({ number, accession, parts, labels: standings }) {
    const ordered = Object.entries(standings).toSorted(([a], [b]) => (b === now.topic.label) - (a === now.topic.label));
    const before = sheet.dataset.report === String(number) && sheet.querySelector(".text")?.scrollTop;
    const text = el("div", { class: "text", tabindex: 0, onpointerup: takeSelection }, marked(parts));
    fill(
      sheet,
      el("h3", {}, `Report ${number}`, el("span", { class: "faint" }, ` · ${accession} · ${formatCount(now.at + 1)} of ${formatCount(now.queue.length)}`)),
      text,
      el("div", { class: "verdicts" }, ordered.map(verdictRow)),
    );
    sheet.dataset.report = number;
    const first = text.querySelector("mark.affirmed") ?? text.querySelector("mark");
    text.scrollTop = before || (first ? first.offsetTop - text.clientHeight / 2 : 0);
  }

  function takeSelection() {
    const selected = String(root.getRootNode().getSelection?.() ?? getSelection()).trim();
    if (selected) phrase.value = selected.replace(/\s+/g, " ");
  }

  function draw() {
    const { overview, topic, groups, report } = now;
    const counts = overview.labels.find((label) => label.name === topic.label)?.counts ?? {};
    fill(known, overview.labels.map((label) => el("option", { value: label.name })));
    fill(
      labels,
      el("h3", {}, `${formatCount(overview.size)} reports `, overview.synthetic && el("span", { class: "badge" }, "Synthetic")),
      overview.labels.map(labelCard),
      !overview.labels.length && el("p", { class: "faint" }, "No labels yet. Type a phrase, or select one in a report, and tie it to a label."),
      el("p", { class: "faint keys" }, marked(Object.entries(SENSES).flatMap(([x, text]) => [[text, x], [" "]]))),
      el("p", { class: "faint" }, "Y confirm · N reject · U take back", el("br"), "↑ ↓ move · / search · Esc leave a field"),
    );
    const tab = (kind) =>
      el("button", { "aria-pressed": String(kind === now.kind), onclick: step(() => browse(topic, kind)) }, `${KINDS[kind]} ${formatCount(counts[kind] ?? groups[kind].length)}`);
    fill(tabs, Object.keys(groups).map(tab));
    const first = now.at - (now.at % PAGE);
    const row = ({ number, parts }, index) =>
      el(
        "button",
        { class: "row", tabindex: -1, "aria-current": number === report?.number && "true", onclick: step(() => show(first + index)) },
        el("span", { class: `state ${now.decided.get(number) ?? ""}` }, { confirmed: "✓", rejected: "✗" }[now.decided.get(number)]),
        el("span", { class: "line" }, marked(parts)),
      );
    const turn = (text, at) => report && now.queue[at] && el("button", { class: "turn", onclick: step(() => show(at)) }, text);
    fill(list, turn("Earlier", first - 1), now.rows.map(row), turn("Further", first + PAGE));
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    if (report) return drawReport(report);
    delete sheet.dataset.report;
    fill(sheet, el("p", { class: "faint" }, "No report is in this list."));
  }

  const move = (by) => step(() => show(now.at + by));
  // A key that is pressed while a report is on its way is meant for one not yet seen.
  const whenSeen = (act) => (event) => !waiting && !event.repeat && now.report && now.topic.label && step(act)();
  const judge = (verdict) => whenSeen(() => decide(now.topic.label, verdict));
  const keys = { arrowdown: move(1), j: move(1), arrowup: move(-1), k: move(-1), y: judge("confirmed"), n: judge("rejected"), u: whenSeen(takeBack), "/": () => phrase.select() };
  const onKey = (event) => {
    if (!root.isConnected) return;
    const [target, act] = [event.composedPath()[0], keys[event.key.toLowerCase()]];
    if (event.key === "Escape") target.blur();
    if (!act || event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
    event.preventDefault();
    event.stopPropagation();
    if (!(event.repeat && waiting)) act(event);
  };
  document.addEventListener("keydown", onKey, { capture: true, signal });

  const search = () => (phrase.blur(), browse({ phrase: phrase.value }));
  fill(
    root,
    el(
      "header",
      {},
      el("form", { onsubmit: step(search) }, phrase, el("button", {}, "Search")),
      el("form", { onsubmit: step(tie) }, label, known, el("button", {}, "Tie to label")),
      status,
    ),
    labels,
    el("div", { class: "found" }, tabs, list),
    sheet,
  );
  step(async () => {
    fill(status, "Opening the reports…");
    now.overview = await ask("overview");
    await browse({});
    fill(status);
  })();
}

export default function ({ data, parentElement }) {
  const root = rootOf(parentElement);
  if (root.dataset.name === data.name) return;
  root.dataset.name = data.name;
  window.wardproofStudies?.abort();
  start(root, data, (window.wardproofStudies = new AbortController()).signal);
}
