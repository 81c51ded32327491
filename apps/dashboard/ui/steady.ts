// A click acts only on what the person saw when they aimed it. Two rules keep that true.

/** Longer than the gap in a double click, and than it takes to hold back a click on seeing a change. */
export const SETTLE_MS = 600;
const SHIELD_PX = 32;

let lastClick: { x: number; y: number; at: number } | undefined;
// Absent while the pages are rendered at build time. A click made with the keyboard has no `detail`, and no place.
globalThis.document?.addEventListener(
  "click",
  ({ detail, clientX: x, clientY: y, target }) => {
    if (!(target instanceof HTMLElement && "shield" in target.dataset))
      lastClick = detail > 0 ? { x, y, at: performance.now() } : undefined;
  },
  true,
);

/**
 * The first rule: after a click that acts, its spot takes no click for a moment, whatever has come to lie there.
 * Returns a function that covers the spot again, for when the action's result changes the page.
 */
export function shieldClick(): () => void {
  const click = lastClick && performance.now() - lastClick.at < SETTLE_MS ? lastClick : undefined;
  function cover(): void {
    if (!click || click !== lastClick) return;
    const shield = document.createElement("div");
    shield.dataset.shield = "";
    shield.className = "pointer-events-auto fixed z-50 -translate-1/2";
    const [left, top, size] = [click.x, click.y, SHIELD_PX].map((length) => `${length}px`);
    Object.assign(shield.style, { left, top, width: size, height: size });
    for (const type of ["pointerdown", "mousedown", "click"]) {
      shield.addEventListener(type, (event) => {
        // Otherwise it would take the focus, and close a dialog as a click outside does.
        event.preventDefault();
        event.stopPropagation();
      });
    }
    document.body.append(shield);
    setTimeout(() => shield.remove(), SETTLE_MS);
  }
  cover();
  return cover;
}

const watched = new Map<HTMLElement, { at: DOMRect; timer?: ReturnType<typeof setTimeout> }>();
let stopWatching: (() => void) | undefined;

function disarm(element: HTMLElement): void {
  clearTimeout(watched.get(element)?.timer);
  element.dataset.settling = "";
  const timer = setTimeout(() => delete element.dataset.settling, SETTLE_MS);
  watched.set(element, { at: element.getBoundingClientRect(), timer });
}

function disarmMoved(): void {
  for (const [element, { at }] of watched) {
    const { x, y, width, height } = element.getBoundingClientRect();
    if (Math.abs(x - at.x) > width / 2 || Math.abs(y - at.y) > height / 2) disarm(element);
  }
}

/** What the person moves themselves, by scrolling or by opening a panel, stays armed. */
function notePlaces(): void {
  for (const [element, entry] of watched) entry.at = element.getBoundingClientRect();
}

function watchPage(): () => void {
  const observer = new MutationObserver(disarmMoved);
  observer.observe(document.body, { childList: true, characterData: true, subtree: true });
  const types = ["scroll", "resize", "transitionend"];
  for (const type of types) addEventListener(type, notePlaces, true);
  return () => {
    observer.disconnect();
    for (const type of types) removeEventListener(type, notePlaces, true);
  };
}

/** The second rule, as a ref: a control that has just appeared or moved is marked `data-settling` for a moment. */
export function armWhenSteady(element: HTMLElement | null): (() => void) | undefined {
  if (!element) return undefined;
  if (watched.size === 0) stopWatching = watchPage();
  disarm(element);
  return () => {
    clearTimeout(watched.get(element)?.timer);
    watched.delete(element);
    if (watched.size === 0) stopWatching?.();
  };
}
