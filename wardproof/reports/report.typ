// Lays out the blocks of blocks.py. Every string arrives as data and is never evaluated.
#let report = json(bytes(sys.inputs.report))
#let ink = rgb("#1b2733")
#let accent = rgb("#17496b")
#let muted = rgb("#55616d")
#let rule = rgb("#cfd6dd")
#let danger = rgb("#a31515")

#set document(title: report.title)
#set text(font: report.fonts, fallback: false, size: 8.5pt, fill: ink, lang: "en", hyphenate: false)
#set par(leading: 0.62em, spacing: 1em)
#set page(
  paper: "a4",
  margin: (x: 17mm, top: 19mm, bottom: 19mm),
  header: text(7pt, fill: danger, weight: "bold", report.banner),
  footer: context text(7pt, fill: muted)[
    #report.footer #h(1fr) Page #counter(page).display("1 of 1", both: true)
  ],
)
#show heading.where(level: 1): set text(14pt, fill: accent)
#show heading.where(level: 1): set block(above: 1.6em, below: 0.8em)
#show heading.where(level: 2): set text(10pt, fill: accent)
#show heading.where(level: 2): set block(above: 1.5em, below: 0.75em)

// A long run with no space, such as a hash or a name, may break anywhere rather than overflow.
#let breakable(words) = {
  show regex("\S{25,}"): run => run.text.clusters().map(box).join()
  words
}

#let cell(it) = {
  if type(it) == str { return breakable(it) }
  if "sections" in it {
    return context it.sections.map(key => locate(label(key)).page()).sorted().dedup().map(str).join(", ")
  }
  let body = breakable(it.text)
  if it.at("code", default: false) {
    body = text(7pt, font: ("DejaVu Sans Mono",) + report.fonts, it.text)
  }
  if it.at("strong", default: false) { body = strong(body) }
  for line in it.at("beneath", default: ()) {
    body += linebreak() + text(6.3pt, fill: muted, breakable(line))
  }
  if it.at("alarm", default: false) { body = text(fill: danger, weight: "bold", body) }
  if it.at("good", default: false) { body = text(fill: rgb("#14632f"), weight: "bold", body) }
  let span = it.at("span", default: 1)
  if span > 1 { table.cell(colspan: span, align: center + horizon, body) } else { body }
}

#let draw(it) = {
  if it.kind == "section" {
    if it.new_page { pagebreak(weak: true) }
    [#heading(level: 1, it.text)#label(it.key)]
  } else if it.kind == "contents" {
    pagebreak(weak: true)
    outline(title: "Contents", depth: 1)
  } else if it.kind == "heading" {
    heading(level: 2, breakable(it.text))
  } else if it.kind == "paragraph" {
    par(if it.lead != "" { strong(breakable(it.lead)) + " " } + breakable(it.text))
  } else if it.kind == "note" {
    par(text(7.3pt, fill: muted, breakable(it.text)))
  } else if it.kind == "notice" {
    block(
      width: 100%,
      inset: 7pt,
      fill: rgb("#fdf3e1"),
      stroke: (left: 2.5pt + rgb("#c77700")),
      it.lines.map(line => par(spacing: 0.8em, breakable(line))).join(),
    )
  } else if it.kind == "terms" {
    block(spacing: 1.5em, grid(
      columns: (41mm, 1fr),
      column-gutter: 3mm,
      row-gutter: 0.85em,
      ..it.rows.map(((name, value)) => (text(fill: muted, breakable(name)), cell(value))).flatten(),
    ))
  } else if it.kind == "table" {
    set text(7.6pt)
    set par(leading: 0.45em)
    table(
      columns: it.widths.map(share => share * 1fr),
      align: (x, y) => (
        (if x < it.left { left } else { right }) + if y == 0 { bottom } else { top }
      ),
      inset: (x: 2.5pt, y: 3.6pt),
      stroke: (x, y) => (bottom: if y == 0 { 0.7pt + accent } else { 0.4pt + rule }),
      table.header(..it.header.map(name => text(6.9pt, weight: "bold", breakable(name)))),
      ..it.rows.flatten().map(cell),
    )
  } else if it.kind == "together" {
    block(breakable: false, width: 100%, above: 1.5em, it.blocks.map(draw).join())
  } else if it.kind == "flow" {
    set text(7.8pt)
    let card(lines, fill) = block(
      width: 100%, inset: 5pt, radius: 2pt, fill: fill, stroke: 0.6pt + rule,
      lines.map(breakable).join(linebreak()),
    )
    let cells = ()
    for (n, (kept, dropped)) in it.steps.enumerate() {
      cells += (grid.cell(colspan: 2, card(kept, rgb("#eaf1f6"))), [], [])
      if n + 1 < it.steps.len() {
        let arrow = grid.cell(stroke: (left: 0.8pt + muted), line(length: 100%, stroke: 0.8pt + muted))
        cells += ([], arrow, grid.cell(colspan: 2, inset: (y: 4pt), card(dropped, white)))
      }
    }
    grid(columns: (1fr,) * 4, align: horizon, ..cells)
  } else if it.kind == "signatures" {
    table(
      columns: (1.1fr, 1.3fr, 1.3fr, 0.7fr),
      inset: (x: 4pt, y: 9pt),
      stroke: 0.4pt + muted,
      table.header(..("Role", "Name", "Signature", "Date").map(strong)),
      ..it.roles.map(role => (role, "", "", "")).flatten(),
    )
  } else if it.kind == "picture" {
    image(bytes(it.svg), format: "svg", width: 100%, alt: it.text)
  } else {
    panic("unknown block", it.kind)
  }
}

#report.blocks.map(draw).join()
