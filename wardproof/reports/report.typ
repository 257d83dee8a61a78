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
  let body = breakable(it.text)
  if it.at("code", default: false) {
    body = text(7pt, font: ("DejaVu Sans Mono",) + report.fonts, it.text)
  }
  if it.at("strong", default: false) { body = strong(body) }
  if it.at("beneath", default: "") != "" {
    body += linebreak() + text(6.3pt, fill: muted, breakable(it.beneath))
  }
  if it.at("alarm", default: false) { body = text(fill: danger, weight: "bold", body) }
  let span = it.at("span", default: 1)
  if span > 1 { table.cell(colspan: span, align: center + horizon, body) } else { body }
}

#let draw(it) = {
  if it.kind == "section" {
    if it.new_page { pagebreak(weak: true) }
    heading(level: 1, it.text)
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
    grid(
      columns: (36mm, 1fr),
      column-gutter: 3mm,
      row-gutter: 0.85em,
      ..it.rows.map(((name, value)) => (text(fill: muted, name), cell(value))).flatten(),
    )
  } else if it.kind == "table" {
    set text(7.6pt)
    set par(leading: 0.45em)
    let n = it.header.len()
    table(
      columns: range(n).map(x => if x == 0 and it.text_columns < n { 1.7fr } else { 1fr }),
      align: (x, y) => (
        (if x < it.text_columns { left } else { right }) + if y == 0 { bottom } else { top }
      ),
      inset: (x: 2.5pt, y: 3.6pt),
      stroke: (x, y) => (bottom: if y == 0 { 0.7pt + accent } else { 0.4pt + rule }),
      table.header(..it.header.map(name => text(6.9pt, weight: "bold", breakable(name)))),
      ..it.rows.flatten().map(cell),
    )
  } else if it.kind == "grid" {
    grid(columns: (1fr,) * it.columns, gutter: 6mm, ..it.blocks.map(draw))
  } else if it.kind == "together" {
    block(breakable: false, width: 100%, above: 1.5em, it.blocks.map(draw).join())
  } else if it.kind == "picture" {
    image(bytes(it.svg), format: "svg", width: 100%, alt: it.text)
  } else {
    panic("unknown block", it.kind)
  }
}

#report.blocks.map(draw).join()
