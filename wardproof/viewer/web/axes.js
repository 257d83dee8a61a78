// A long axis and a short one across it, each two points in millimetres.
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

// Return coordinates for a line: how far `along` it a point is from its first end, and how far `off` it.
function frameOf([a, b]) {
  const length = distance(a, b);
  const [x, y] = [(b[0] - a[0]) / length, (b[1] - a[1]) / length];
  return {
    along: (p) => (p[0] - a[0]) * x + (p[1] - a[1]) * y,
    off: (p) => (p[1] - a[1]) * x - (p[0] - a[0]) * y,
    // Return a line at a right angle to this one, moved and stretched as far as it takes to cross it.
    across(along, offs) {
      const at = clamp(along, 0, length);
      const nearer = Math.abs(offs[0]) < Math.abs(offs[1]) ? 0 : 1;
      const crossing = offs[0] * offs[1] > 0 ? offs.with(nearer, 0) : offs;
      return crossing.map((off) => [a[0] + at * x - off * y, a[1] + at * y + off * x]);
    },
  };
}

function withShort({ long }, from, to) {
  const { along, off, across } = frameOf(long);
  return { long, short: across(along(middle([from, to])), [off(from), off(to)]) };
}

// The short axis follows a long one that turns, and keeps its length.
function withEndMoved({ long, short }, axis, end, to) {
  if (axis === "short") {
    const { along, off, across } = frameOf(long);
    return { long, short: across(along(to), short.with(end, to).map(off)) };
  }
  const fixed = long[1 - end];
  const [before, after] = [long[end], to].map((tip) => frameOf([fixed, tip]));
  return { long: long.with(end, to), short: short && after.across(before.along(short[0]), short.map(before.off)) };
}

const longerFirst = ({ long, short }) => (short && distance(...short) > distance(...long) ? { long: short, short: long } : { long, short });

function sizeOf({ long, short }) {
  const [a, b] = [distance(...long), short && distance(...short)];
  return short ? `${a.toFixed(1)} × ${b.toFixed(1)}, mean ${((a + b) / 2).toFixed(1)} mm` : `${a.toFixed(1)} mm`;
}
