// The round's questions about one mark. Digits answer the one whose turn it is.
const answerTo = (mark, name) => (Object.hasOwn(mark.attributes, name) ? mark.attributes[name] : "");

class Questions {
  // `sideOf` gives a mark's side of the patient, or null near the midline.
  constructor(questions, { sideOf, onanswer, onrefusal }) {
    Object.assign(this, { questions, sideOf, onanswer, onrefusal, turn: 0 });
    this.rows = questions.map(({ label, required, options }, index) => {
      const choices = [["", required ? "Choose" : "Optional"], ...options].map(([value, text]) => el("option", { value }, text));
      const select = el("select", { required, onchange: () => this.#answer(index, select.value), onfocus: () => this.#turnTo(index) }, choices);
      const digits = options.slice(0, 9).map(([, text], k) => el("span", {}, el("b", {}, k + 1), " ", text));
      const hint = el("p", { class: "digits", "aria-hidden": "true" }, digits);
      return { select, hint, digits, node: [el("label", {}, el("span", {}, label), select), hint] };
    });
    this.node = el("div", { class: "questions" }, this.rows.map((row) => row.node));
    this.keys = { q: () => this.#next(), 0: () => this.#digit(0) };
    for (let digit = 1; digit <= 9; digit++) this.keys[digit] = () => this.#digit(digit);
  }

  // The questions that need an answer, or whose answer names the other side from the mark.
  unanswered(mark) {
    const answer = (question) => answerTo(mark, question.name);
    return this.questions.filter((question) => (question.required && !answer(question)) || this.#otherSide(mark, question, answer(question)));
  }

  // Begin with a mark's first question that has no answer.
  begin(mark) {
    const first = mark ? this.questions.findIndex((question) => !answerTo(mark, question.name)) : 0;
    this.turn = first < 0 ? this.questions.length : first;
  }

  show(mark) {
    this.node.hidden = !mark;
    this.mark = mark;
    for (const [index, question] of mark ? this.questions.entries() : []) {
      const { select, digits } = this.rows[index];
      select.value = answerTo(mark, question.name);
      question.options.forEach(([value], k) => {
        const wrong = (select.options[k + 1].disabled = this.#otherSide(mark, question, value));
        digits[k]?.classList.toggle("other-side", wrong);
      });
    }
    this.#turnTo(this.turn);
  }

  #otherSide(mark, { sides }, value) {
    const side = this.sideOf(mark);
    return Boolean(side) && Object.hasOwn(sides, value) && sides[value] !== side;
  }

  // After the last question, go to the first that needs an answer.
  #next() {
    if (this.turn < this.questions.length) return this.#turnTo(this.turn + 1);
    this.#turnTo(this.mark ? Math.max(this.questions.indexOf(this.unanswered(this.mark)[0]), 0) : 0);
  }

  #turnTo(turn) {
    this.turn = turn;
    this.rows.forEach(({ hint }, index) => (hint.hidden = index !== turn));
  }

  #digit(digit) {
    const options = this.questions[this.turn]?.options;
    if (this.node.hidden || !options) return;
    if (digit > options.length) return this.#refuse(`${this.questions[this.turn].label} has no answer ${digit}.`);
    const [value, text] = options[digit - 1] ?? [""];
    if (this.#otherSide(this.mark, this.questions[this.turn], value)) {
      return this.#refuse(`${text} is on the other side: this mark is on the patient's ${this.sideOf(this.mark)}.`);
    }
    this.#answer(this.turn, value);
    this.rows[this.turn]?.hint.scrollIntoView({ block: "nearest" });
  }

  // Digits that were typed ahead were meant for later questions, so no more are taken for now.
  #refuse(why) {
    this.#turnTo(this.questions.length);
    this.onrefusal(`${why} Press Q to answer again.`);
  }

  #answer(index, value) {
    this.turn = index + 1;
    this.onanswer(this.questions[index].name, value);
  }
}
