// What reading any case needs. An answer counts as saved only when the server has said so.
const DRAFT_AFTER = 300;
const RETRY_AFTER = 2000;

const when = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const inOrder = (_, value) => (value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : value);

// A task's form adds its `chart`, and a `show` that draws the answer. `empty` has the answer's fields.
class Form {
  constructor(data, move, empty) {
    Object.assign(this, { data, move, empty, saved: data.versions.at(-1) });
    this.versions = data.draft ? data.draft.versions : data.versions.length;
    this.answer = this.answerIn(data.draft ?? this.saved);
    this.note = el("textarea", { rows: 2, maxlength: data.longest_note, oninput: () => this.change({ note: this.note.value }) });
    this.note.value = this.answer.note;
    this.status = el("p", { role: "status" });
    this.ending = [
      el("label", {}, "Note ", el("kbd", {}, "T · in no report · Ctrl+Enter saves"), this.note),
      keyed("Save and next", "Enter", { class: "save", onclick: () => this.save() }),
    ];
  }

  answerIn(source) {
    return Object.fromEntries(Object.keys(this.empty).map((field) => [field, (source ?? this.empty)[field]]));
  }

  get changed() {
    return JSON.stringify(this.answer, inOrder) !== JSON.stringify(this.answerIn(this.saved), inOrder);
  }

  get fields() {
    const { reader, cohort, round, case_id } = this.data;
    return { reader, cohort, round, case_id, versions: this.versions, ...this.answer };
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

  showStatus(fault) {
    if (this.data.closed) this.say("faint", "This round is closed, so the answer cannot change.");
    else if (fault) this.say("alarm", fault);
    else if (this.changed) this.say("faint", "Not saved yet.");
    else this.say("good", this.saved ? `Saved ${when(this.saved.time)}.` : "");
  }
}

function history(versions, inWords) {
  const earlier = versions.slice(0, -1).reverse().map((read) => readCard(when(read.time), inWords(read), read.note));
  return earlier.length > 0 && el("details", {}, el("summary", {}, `Earlier versions (${earlier.length})`), earlier);
}

// Return a new form, or nothing if this case is on the screen already.
function openForm({ data, parentElement, setTriggerValue }, Kind) {
  const root = rootOf(parentElement);
  // After a restart the same case is sent again, and what was typed meanwhile must stay.
  const identity = JSON.stringify([data.cohort, data.round, data.case_id, data.versions.length, data.closed]);
  if (root.identity === identity) return;
  root.identity = identity;
  const go = mover(root, setTriggerValue);
  const form = new Kind(data, (address) => (form.keepDraft(), go({ cohort: data.cohort, round: data.round, ...address })));
  return form;
}

function drawForm({ data, parentElement }, form, { keys, inField = () => false, ...screen }) {
  const root = rootOf(parentElement);
  const save = () => form.save();
  const escape = () => (parentElement.activeElement?.blur(), keys.escape?.());
  drawScreen(root, {
    ...screen,
    data,
    keys: { ...keys, enter: save, "control+enter": save, t: () => form.note.focus(), escape },
    title: `Case ${data.number} of ${data.cases}`,
    beside: [
      el("span", { class: "faint" }, `${data.round}: ${data.answered} answered`),
      el("progress", { value: data.answered, max: data.cases, "aria-label": "Answered" }),
    ],
    chart: form.chart,
    move: form.move,
    busy: () => form.saving,
    inField: (key, field) => ["escape", "control+enter"].includes(key) || inField(key, field),
  });
  form.show();
  for (const leaving of ["pagehide", "pointerdown"]) {
    addEventListener(leaving, () => form.keepDraft(), { signal: root.listening.signal });
  }
}
