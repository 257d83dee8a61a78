// The reading screen. An answer counts as saved only when the server has said so.
const CALL_KEYS = { septic: "s", not_septic: "n", cannot_tell: "c" };
const CONFIDENCE_KEYS = { low: "l", medium: "m", high: "h" };
const EMPTY = { call: null, onset_hour: null, confidence: null, note: "" };
const DRAFT_AFTER = 300;
const RETRY_AFTER = 2000;
const LEGEND =
  "Red is outside the usual range. Point at the chart to read an hour; italics are from an earlier one. " +
  "Grey is outside the ICU record, and a pale bar is an order, has only a date, or is not invasive. " +
  "+ and - zoom; drag to pan.";

const answerIn = (source) => Object.fromEntries(Object.keys(EMPTY).map((x) => [x, (source ?? EMPTY)[x]]));
const when = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

class Form {
  constructor(data, move) {
    Object.assign(this, { data, move, saved: data.versions.at(-1) });
    this.versions = data.draft ? data.draft.versions : data.versions.length;
    this.answer = answerIn(data.draft ?? this.saved);
    this.chart = new Flowsheet(data.flowsheet, data.closed ? null : (hour) => this.setOnset(hour));
    const choice = (field, value, text, key) =>
      keyed(text, key.toUpperCase(), { "data-field": field, value, onclick: () => this.choose(field, value) });
    this.calls = Object.entries(CALL_KEYS).map(([call, key]) => choice("call", call, CALLS[call], key));
    this.confidences = Object.entries(CONFIDENCE_KEYS).map(([level, key]) =>
      choice("confidence", level, level[0].toUpperCase() + level.slice(1), key),
    );
    this.onset = el("input", { inputmode: "numeric", maxlength: 6, placeholder: "click the chart", oninput: () => this.typed() });
    this.note = el("textarea", { rows: 2, maxlength: data.longest_note, oninput: () => this.change({ note: this.note.value }) });
    this.onset.value = this.answer.onset_hour ?? "";
    this.note.value = this.answer.note;
    this.status = el("p", { role: "status" });
    this.panel = el(
      "fieldset",
      { disabled: data.closed },
      el("div", { class: "calls", role: "group", "aria-label": "Answer" }, el("h3", {}, "Did this patient have sepsis?"), this.calls),
      el("label", { class: "onset-hour" }, "Onset, ICU hour", this.onset),
      el("div", { class: "levels", role: "group", "aria-label": "Confidence" }, el("h3", {}, "Confidence"), this.confidences),
      el("label", {}, "Note ", el("kbd", {}, "T · in no report · Ctrl+Enter saves"), this.note),
      keyed("Save and next", "Enter", { class: "save", onclick: () => this.save() }),
    );
  }

  get changed() {
    return JSON.stringify(this.answer) !== JSON.stringify(answerIn(this.saved));
  }

  get fields() {
    const { reader, cohort, round, case_id } = this.data;
    return { reader, cohort, round, case_id, versions: this.versions, ...this.answer };
  }

  choose(field, value) {
    if (this.data.closed) return;
    this.change({ [field]: field === "confidence" && this.answer.confidence === value ? null : value });
    if (field !== "call") return;
    if (value !== "septic") return this.onset.blur();
    this.onset.focus();
    this.onset.select();
  }

  setOnset(hour) {
    this.onset.value = hour;
    this.typed();
  }

  typed() {
    const typed = this.onset.value.trim().replace(",", ".");
    const [given, hour] = [/^-?\d+(\.\d*)?$/.test(typed), Math.ceil(Number(typed)) + 0];
    this.change({ onset_hour: given ? hour : null, call: given ? "septic" : this.answer.call });
  }

  change(fields) {
    Object.assign(this.answer, fields);
    clearTimeout(this.pending);
    this.pending = setTimeout(() => this.keepDraft(), DRAFT_AFTER);
    this.show();
  }

  keepDraft() {
    if (!this.pending) return;
    clearTimeout(this.pending);
    this.pending = null;
    this.drafting = post("draft", this.fields).catch(({ status }) => {
      if (!status) this.pending ??= setTimeout(() => this.keepDraft(), RETRY_AFTER);
    });
  }

  async save() {
    if (this.data.closed || this.saving) return;
    this.saving = true;
    const sent = this.fields;
    try {
      await this.drafting; // or it could arrive after the answer, and pass for a later change
      clearTimeout(this.pending);
      const { next, versions } = await post("answer", sent);
      clearTimeout(this.pending);
      Object.assign(this, { versions, pending: null, saved: { ...sent, time: Date.now() } });
      this.show();
      this.move({ case: next ?? "" });
    } catch (error) {
      if (error.status === 409) this.versions = null;
      this.say("alarm", `Not saved. ${error.message}`);
      this.keepDraft();
    } finally {
      this.saving = false;
    }
  }

  say(look, text) {
    this.status.className = look;
    this.status.textContent = text;
  }

  show() {
    const { answer, data } = this;
    for (const button of [...this.calls, ...this.confidences]) {
      button.setAttribute("aria-pressed", answer[button.dataset.field] === button.value);
    }
    const septic = answer.call === "septic";
    this.onset.classList.toggle("unused", !septic);
    const others = (data.dispute?.reads ?? []).map(({ onset_hour }, n) => ({ hour: onset_hour, text: `R${n + 1}`, other: true }));
    const own = { hour: septic ? answer.onset_hour : null, text: `onset ${answer.onset_hour}` };
    this.chart.mark([own, ...others].filter((mark) => mark.hour !== null));
    if (data.closed) this.say("faint", "This round is closed, so the answer cannot change.");
    else if (own.hour > data.onsets[1]) this.say("alarm", `That is too long after this stay. The latest onset is ${data.onsets[1]}.`);
    else if (this.changed) this.say("faint", "Not saved yet.");
    else this.say("good", this.saved ? `Saved ${when(this.saved.time)}.` : "");
  }
}

function dispute({ why, reads }) {
  const name = (read, n) => `R${n + 1}${read.simulated ? " (simulated)" : ""}`;
  return el("div", { class: "dispute" }, el("h3", {}, why), reads.map((read, n) => readCard(name(read, n), read)));
}

function history(versions) {
  const earlier = versions.slice(0, -1).reverse().map((read) => readCard(when(read.time), read));
  return earlier.length > 0 && el("details", {}, el("summary", {}, `Earlier versions (${earlier.length})`), earlier);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  // After a restart the same case is sent again, and what was typed meanwhile must stay.
  const identity = JSON.stringify([data.cohort, data.round, data.case_id, data.versions.length, data.closed]);
  if (root.identity === identity) return;
  root.identity = identity;
  const go = mover(root, setTriggerValue);
  const form = new Form(data, (address) => (form.keepDraft(), go({ cohort: data.cohort, round: data.round, ...address })));
  // In the onset, a minus is a sign if nothing is typed yet and the chart is not zoomed in.
  const signs = () => form.onset.value === "" && !form.chart.zoomed;
  const save = () => form.save();
  const keys = { enter: save, "control+enter": save, t: () => form.note.focus(), escape: () => parentElement.activeElement?.blur() };
  for (const [call, key] of Object.entries(CALL_KEYS)) keys[key] = () => form.choose("call", call);
  for (const [level, key] of Object.entries(CONFIDENCE_KEYS)) keys[key] = () => form.choose("confidence", level);
  drawScreen(root, {
    data,
    keys,
    title: `Case ${data.number} of ${data.cases}`,
    beside: [
      el("span", { class: "faint" }, `${data.round}: ${data.answered} answered`),
      el("progress", { value: data.answered, max: data.cases, "aria-label": "Answered" }),
    ],
    chart: form.chart,
    move: form.move,
    busy: () => form.saving,
    inField: (key, field) =>
      ["escape", "control+enter"].includes(key) ||
      (field === form.onset && !(key === "-" && signs())),
    panel: [
      el("details", { class: "faint", open: !data.dispute }, el("summary", {}, "What counts as sepsis here"), data.instruction),
      data.dispute && dispute(data.dispute),
      form.panel,
      form.status,
      history(data.versions),
      el("details", { class: "faint" }, el("summary", {}, "How to read the chart"), LEGEND),
    ],
  });
  form.show();
  for (const leaving of ["pagehide", "pointerdown"]) {
    addEventListener(leaving, () => form.keepDraft(), { signal: root.listening.signal });
  }
}
