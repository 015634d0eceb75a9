// Scrolls to make up for changes to the page, so that a button never moves under the pointer.
let pointer = null;
addEventListener("pointermove", ({ clientX, clientY }) => (pointer = [clientX, clientY]));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

export function inView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Elements to hold in place, best first. There are several because the change may remove some.
function anchors() {
  const pointed = pointer && document.elementFromPoint(...pointer);
  const cards = [...document.querySelectorAll(".card")].filter(inView);
  return [
    pointed?.closest(".card *, .paging *"),
    pointed?.closest(".card"),
    cards.find((card) => card.contains(document.activeElement)),
    cards[0],
  ].filter(Boolean);
}

export function withoutJumping(change) {
  const tops = anchors().map((element) => [element, element.getBoundingClientRect().top]);
  change();
  const [anchor, top] = tops.find(([element]) => element.isConnected) ?? [];
  const moved = anchor ? anchor.getBoundingClientRect().top - top : 0;
  if (Math.abs(moved) >= 1) scrollDown(moved);
}

// A button that has just appeared is moved out from under a resting pointer.
export function moveFromUnderPointer(buttonRows) {
  if (!pointer) return;
  const [x, y] = pointer;
  for (const row of buttonRows) {
    const { left, right, top, bottom } = row.getBoundingClientRect();
    if (x >= left && x <= right && y >= top && y <= bottom) return scrollDown(bottom - y + 2);
  }
}

function scrollDown(by) {
  // A short page cannot scroll that far until it is made taller.
  document.body.style.minHeight = `${Math.ceil(scrollY + by + innerHeight)}px`;
  scrollBy(0, by);
}

// The next card can take the place of the last. The rest of a double click must not decide it.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest(".card [name=decision]")) event.preventDefault();
  },
  { capture: true },
);
