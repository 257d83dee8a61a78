// One nodule or mark on its scan, with the reference and every vendor, where a match can be ruled on.
const TRUTH = "#3ddc84";
const VENDORS = ["#56b4e9", "#ffa040", "#c9a0ff", "#ff7ad9", "#f0e442", "#ff6b4a"];
const IN_SIGHT_MM = 110;

// A ruling is a list of nodules, "false" or "neither". It stands only once the server has said so.
function rulings(data, next) {
  const { mark } = data;
  const status = el("p", { role: "status" });
  const detected = () => (Array.isArray(mark.ruling) ? mark.ruling : []);
  const toggled = (place) => (detected().includes(place) ? detected().filter((other) => other !== place) : [...detected(), place]);
  const choices = [
    ...mark.nodules.map(({ place, number, apart }) => ({
      text: `It is nodule ${number} (${apart} mm away)`,
      key: number < 10 ? String(number) : "",
      ruling: () => (toggled(place).length ? toggled(place) : null),
      on: () => detected().includes(place),
    })),
    { text: "It is a false mark", key: "f", ruling: () => "false", on: () => mark.ruling === "false" },
    { text: "Count it neither way", key: "n", ruling: () => "neither", on: () => mark.ruling === "neither" },
    { text: "Take the ruling back", key: "u", ruling: () => null, on: () => false },
  ];
  function show() {
    for (const { button, on } of choices) button.setAttribute("aria-pressed", on());
    status.className = mark.ruling ? "good" : "faint";
    status.textContent = mark.ruling ? `Saved: ${mark.ruling_words}.` : "No ruling, so the rule stands.";
  }
  let saving = false;
  async function rule(ruling) {
    if (saving) return false;
    saving = true;
    try {
      const words = await post("override", { report: data.report, vendor: data.vendor, item: data.item, ruling });
      Object.assign(mark, { ruling, ruling_words: words });
      show();
      return true;
    } catch (error) {
      status.className = "alarm";
      status.textContent = `Not saved. ${error.message}`;
      return false;
    } finally {
      saving = false;
    }
  }
  const keys = { enter: async () => (mark.ruling ? !saving : await rule(mark.by_rule)) && next() };
  for (const choice of choices) {
    const onclick = (keys[choice.key] = () => rule(choice.ruling()));
    choice.button = keyed(choice.text, choice.key.toUpperCase(), { onclick });
  }
  show();
  const nodes = [
    el("p", {}, mark.doubt && `${mark.doubt}. `, "By the rule: ", el("b", {}, mark.by_rule_words), "."),
    el("div", { class: "rulings", role: "group", "aria-label": "Ruling", onmousedown: keepFocus }, choices.map((choice) => choice.button)),
    keyed("Agree, and next", "Enter", { class: "agree", onclick: keys.enter }),
    status,
  ];
  return { nodes, keys };
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const identity = JSON.stringify([data.report, data.vendor, data.item, data.list]);
  if (root.identity === identity) return void (root.inert = false);
  root.identity = identity;
  const move = mover(root, setTriggerValue);
  const colourOf = ({ vendor }) => (vendor ? VENDORS[data.vendors.indexOf(vendor) % VENDORS.length] : TRUTH);
  const chosen = data.things.find((thing) => thing.item === data.item);
  const view = new ScanView(data.scan);
  const row = (thing) =>
    el(
      "button",
      {
        class: "thing",
        "aria-pressed": thing === chosen,
        style: `border-left-color: ${colourOf(thing)}`,
        onclick: () => (thing.vendor && thing.item && thing !== chosen ? move({ case: thing.item }) : view.centreOn(thing.centre)),
      },
      thing.text,
      thing !== chosen && thing.stands && el("span", { class: "faint" }, ` · ${thing.stands}`),
    );
  const listOf = (vendor, title) => {
    const ofVendor = data.things.filter((thing) => thing.vendor === vendor);
    const none = vendor === data.vendor && data.failed ? "It failed on this scan." : "Nothing on this scan.";
    return el("div", { onmousedown: keepFocus }, el("h3", {}, title), ofVendor.length ? ofVendor.map(row) : el("p", { class: "faint" }, none));
  };
  const ruling = data.mark && rulings(data, () => move({ case: data.following ?? "" }));
  drawListed(root, {
    data,
    subject: data.scan,
    chart: view,
    move,
    keys: ruling?.keys,
    panel: [
      el("h3", {}, chosen.text),
      ruling ? ruling.nodes : el("p", { class: "faint" }, "If a mark below is this nodule, open the mark and say so."),
      listOf(undefined, data.simulated ? "Reference, by simulated readers" : "Reference"),
      [data.vendor, ...data.vendors.filter((other) => other !== data.vendor)].map((vendor) => listOf(vendor, vendor)),
    ],
  });
  view.overlay(data.things.map((thing) => ({ ...thing, colour: colourOf(thing) })));
  view.centreOn(chosen.centre, IN_SIGHT_MM);
}
