// The screen on which a chest CT is read for nodules.
const EMPTY = { marks: [], no_nodule: false, unusable: null, note: "" };
const UNUSABLE = { motion: "Motion", metal: "Metal" };
const UNSEEN_SHARE = 0.1; // with more slices than this never shown, saving asks once more
const NEXT_STEPS = {
  "whole,short": "Now drag the short axis across it.",
  "solid,long": "Now drag the solid part's long axis.",
  "solid,short": "Now drag the solid part's short axis.",
};
const HELP =
  "Wheel, ↑ ↓: a slice. PgUp, PgDn: ten.\nRight drag: window and level.\nMiddle or Shift drag: pan.\n" +
  "Ctrl and wheel, pinch, + −: zoom.\nIn MIP, click a spot to go to its slice.\nDrag an end to correct it.\n" +
  "J, K: next and previous nodule.\n1 to 9: answer. 0: no answer. Q: next question.\nCtrl+Y: redo. Esc: drop a drag.\n" +
  "One finger scrolls; two zoom and pan. Tap Measure to draw with a finger.";

class ScanForm extends Form {
  constructor(data, move) {
    super(data, move, EMPTY);
    Object.assign(this, { undos: [], redos: [], chosen: -1 });
    this.calipers = new Calipers(this);
    this.chart = new ScanView(data.scan, this.calipers);
    this.questions = new Questions(data.questions, {
      sideOf: (mark) => this.sideOf(mark),
      onanswer: (name, value) => this.setAttribute(name, value),
      onrefusal: (why) => this.say("alarm", why),
    });
    this.list = el("div", { class: "marks", role: "group", "aria-label": "Nodules", onmousedown: keepFocus });
    this.step = el("p", { class: "step" });
    this.none = keyed("No nodule", "N", { onclick: () => this.toggleNone() });
    this.remover = keyed("Delete", "Del", { onclick: () => this.remove() });
    this.undoer = keyed("Undo", "Ctrl+Z", { onclick: () => this.travel(this.undos, this.redos) });
    this.exclusions = Object.entries(UNUSABLE).map(([value, text]) => el("button", { value, onclick: () => this.exclude(value) }, text));
    const fields = (...children) => el("fieldset", { disabled: data.closed, onmousedown: keepFocus }, children);
    this.panel = fields(this.step, this.questions.node);
    this.verdict = fields(
      el("div", { class: "pair" }, this.none, this.remover, this.undoer),
      el("div", { class: "pair", role: "group", "aria-label": "Exclude the scan" }, el("span", {}, "Exclude the scan for"), this.exclusions),
      this.ending,
    );
    this.note.rows = 1;
    // Which slices were shown outlives a reload, but is no part of the answer.
    this.seenKey = JSON.stringify(["seen", data.reader, data.cohort, data.round, data.case_id]);
    this.chart.seen = new Set(JSON.parse(sessionStorage.getItem(this.seenKey)));
  }

  isPartSolid(mark) {
    const [question, answer] = this.data.part_solid;
    return answerTo(mark, question) === answer;
  }

  // The patient's side that a mark is on, as the server will judge it. Null near the midline.
  sideOf({ whole }) {
    const ends = Object.values(this.calipers.inMillimetres(whole)).flatMap((axis) => axis ?? []);
    const toTheLeft = ends.reduce((sum, [x]) => sum + x, 0) / ends.length - this.data.midline[whole.slice];
    if (Math.abs(toTheLeft) <= this.data.either_side) return null;
    return toTheLeft > 0 ? "left" : "right";
  }

  // What a mark needs before it can be saved, in a few words.
  needs(mark) {
    const [part] = this.calipers.lacking(mark) ?? [];
    return part ? (part === "whole" ? "short axis" : "solid part") : this.questions.unanswered(mark)[0]?.label;
  }

  inWords({ marks, unusable }) {
    const sizes = marks.map((mark) => `slice ${this.chart.count - mark.whole.slice}, ${sizeOf(this.calipers.inMillimetres(mark.whole))}`);
    return [unusable && `Excluded for ${unusable}`, ...sizes].filter(Boolean).join("; ") || "No nodule";
  }

  edit(fields, chosen = this.chosen) {
    if (this.data.closed) return;
    this.undos.push(this.#state());
    this.redos.length = 0;
    this.#restore({ ...fields, chosen });
  }

  // Undo or redo.
  travel(from, to) {
    if (this.data.closed || !from.length) return;
    const before = this.answer.marks;
    to.push(this.#state());
    this.#restore(from.pop());
    const changed = this.answer.marks.findIndex((mark, index) => mark !== before[index]);
    if (changed >= 0 && before.length <= this.answer.marks.length) this.jumpTo(changed);
  }

  setMarks(marks, chosen) {
    if (marks.length <= this.data.most_marks) return this.edit({ marks, no_nodule: false }, chosen);
    this.show();
    this.say("alarm", `A scan takes ${this.data.most_marks} marks at most. Mark the largest, and say so in the note.`);
  }

  setAttribute(name, value) {
    const mark = { ...this.answer.marks[this.chosen] };
    mark.attributes = Object.fromEntries(Object.entries({ ...mark.attributes, [name]: value }).filter(([, x]) => x));
    if (!this.isPartSolid(mark)) mark.solid = null;
    this.edit({ marks: this.answer.marks.with(this.chosen, mark) });
  }

  remove() {
    if (this.chosen >= 0) this.edit({ marks: this.answer.marks.toSpliced(this.chosen, 1) }, -1);
  }

  toggleNone() {
    if (!this.answer.marks.length) this.edit({ no_nodule: !this.answer.no_nodule, unusable: null });
  }

  exclude(why) {
    this.edit({ unusable: this.answer.unusable === why ? null : why, no_nodule: false });
  }

  choose(index) {
    this.chosen = index;
    this.questions.begin(this.answer.marks[index]);
    this.show();
  }

  jumpTo(index) {
    const mark = this.answer.marks[index];
    if (!mark) return;
    this.chart.cancelDrag();
    const { long, slice } = mark.solid && !mark.solid.short ? mark.solid : mark.whole;
    if (this.chart.zoom > 1) this.chart.centreOn([...middle(long), slice]);
    Object.assign(this.chart, { mip: false, bare: false }).goTo(slice);
    this.choose(index);
    this.list.children[index].scrollIntoView({ block: "nearest" });
  }

  jumpBy(step) {
    const count = this.answer.marks.length;
    this.jumpTo(this.chosen < 0 && step < 0 ? count - 1 : (this.chosen + step + count) % count);
  }

  keepDraft() {
    sessionStorage.setItem(this.seenKey, JSON.stringify([...this.chart.seen]));
    super.keepDraft();
  }

  save() {
    const { marks, no_nodule, unusable } = this.answer;
    const { count, seen } = this.chart;
    const [unfinished, unseen] = [marks.findIndex((mark) => this.needs(mark)), count - seen.size];
    this.chart.cancelDrag();
    this.jumpTo(unfinished);
    const ready = (marks.length || no_nodule) && unfinished < 0 && !unusable && !this.data.closed;
    if (!ready || this.saved || this.warned || unseen <= UNSEEN_SHARE * count) return super.save();
    this.warned = true;
    this.say("alarm", `Not saved. ${unseen} of ${count} slices were never shown. Scroll through them, or save again to go on.`);
  }

  show() {
    const { marks, no_nodule, unusable } = this.answer;
    const mark = marks[this.chosen];
    this.calipers.show(marks, this.chosen);
    this.list.replaceChildren(...marks.map((mark, index) => this.#row(mark, index)));
    this.questions.show(mark);
    const first = marks.length || this.data.closed ? "" : "Drag along a nodule's long axis to mark it. With a finger, tap Measure first.";
    this.step.textContent = (mark && NEXT_STEPS[this.calipers.lacking(mark)]) ?? first;
    this.remover.disabled = !mark;
    this.undoer.disabled = !this.undos.length;
    this.none.disabled = marks.length > 0;
    this.none.setAttribute("aria-pressed", no_nodule);
    for (const button of this.exclusions) button.setAttribute("aria-pressed", button.value === unusable);
    this.showStatus();
  }

  #row(mark, index) {
    const size = (axes) => sizeOf(this.calipers.inMillimetres(axes));
    const needs = this.needs(mark);
    return el(
      "button",
      { "aria-current": index === this.chosen && "true", onclick: () => this.jumpTo(index) },
      el("span", {}, el("b", {}, `${index + 1}. `), size(mark.whole)),
      el("span", { class: "faint" }, `${this.sideOf(mark) ?? "central"}, slice ${this.chart.count - mark.whole.slice}`),
      mark.solid && el("small", {}, `Solid part: ${size(mark.solid)}`),
      needs && el("small", { class: "alarm" }, `Needs: ${needs}`),
    );
  }

  #state() {
    const { marks, no_nodule, unusable } = this.answer;
    return { marks, no_nodule, unusable, chosen: this.chosen };
  }

  #restore({ chosen, ...fields }) {
    this.chart.cancelDrag();
    if (chosen !== this.chosen) this.questions.begin(fields.marks[chosen]);
    Object.assign(this, { chosen, warned: false });
    this.change(fields);
  }
}

export default function (component) {
  const { data } = component;
  const form = openForm(component, ScanForm);
  if (!form) return;
  const [remove, redo] = [() => form.remove(), () => form.travel(form.redos, form.undos)];
  drawForm(component, form, {
    subject: data.scan,
    keys: {
      ...form.questions.keys,
      n: () => form.toggleNone(),
      j: () => form.jumpBy(1),
      k: () => form.jumpBy(-1),
      delete: remove,
      backspace: remove,
      escape: () => form.chart.cancelDrag(),
      "control+z": () => form.travel(form.undos, form.redos),
      "control+y": redo,
      "control+shift+z": redo,
    },
    panel: [
      el(
        "div",
        { class: "work" },
        el("details", { class: "faint", open: true }, el("summary", {}, "What to mark"), data.instruction),
        form.list,
        form.panel,
        history(data.versions, (version) => form.inWords(version)),
        el("details", { class: "faint" }, el("summary", {}, "Mouse and keys"), HELP),
      ),
      form.status,
      form.verdict,
    ],
  });
}
