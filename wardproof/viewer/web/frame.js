// Who is signed in. It also takes the page off the screen once they no longer are.
const PAGE_STYLE = `
  [data-testid="stMainBlockContainer"] { padding: 3.9rem 1.25rem 0.5rem; }
  [data-testid="stVerticalBlock"] { gap: 0.6rem; }
  .st-key-frame { position: fixed; top: 0.9rem; right: 1.25rem; width: auto !important; z-index: 999999; }
  [data-testid="stStatusWidget"] { display: none; }
`;

export default function ({ data, parentElement }) {
  if (!data.account) return location.reload();
  rootOf(parentElement).replaceChildren(
    el(
      "form",
      { method: "post", action: "/signout" },
      el("span", { class: "alarm", role: "alert" }),
      el("span", { class: "who" }, data.name),
      data.password && el("a", { href: "/password", class: "faint" }, "Change password"),
      el("button", {}, "Sign out"),
    ),
  );
  const watching = Boolean(window.wardproofFrame);
  window.wardproofFrame = parentElement;
  if (watching) return;
  document.head.append(el("style", {}, PAGE_STYLE));
  let worked = false;
  let confirmed = Date.now();
  for (const event of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    document.addEventListener(event, () => (worked = true), { capture: true, passive: true });
  }
  setInterval(async () => {
    const method = worked ? "POST" : "GET";
    worked = false;
    const response = await fetch("/api/presence", { method }).catch(() => null);
    if (response?.ok && (await response.json()) === data.account) confirmed = Date.now();
    else if (response?.ok || response?.status === 401) location.reload();
    window.wardproofFrame.querySelector(".alarm").textContent = response ? "" : "No connection to the server";
    // With the server gone, no one would say that the time is up.
    document.body.hidden = Date.now() - confirmed > 1000 * data.idle_seconds;
  }, Math.min(250 * data.idle_seconds, 5000));
}
