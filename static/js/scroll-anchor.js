// Scrolls to make up for changes to the page, so that a button never moves under the pointer.
let pointer = null;
addEventListener("pointermove", ({ clientX, clientY }) => (pointer = [clientX, clientY]));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

export const underPointer = () => pointer && document.elementFromPoint(...pointer);

// For someone who has turned to the keyboard. The next movement brings the pointer back.
export const forgetPointer = () => (pointer = null);

export function inView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Elements to hold in place, best first. There are several because the change may remove some.
function anchors() {
  const pointed = underPointer();
  const cards = [...document.querySelectorAll(".card")].filter(inView);
  return [
    pointed?.closest(".card *, .evidence *, .paging *"),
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
  if (Math.abs(moved) >= 1) scrollDown(anchor, moved);
}

// A button that has just appeared is moved out from under a resting pointer.
export function moveFromUnderPointer(buttonRows) {
  if (!pointer) return;
  const [x, y] = pointer;
  for (const row of buttonRows) {
    const { left, right, top, bottom } = row.getBoundingClientRect();
    if (x >= left && x <= right && y >= top && y <= bottom) return scrollDown(row, bottom - y + 2);
  }
}

function scrollDown(element, by) {
  const pane = element.closest("[data-scroller]");
  const scroller = pane ?? document.scrollingElement;
  // Short content cannot scroll that far until it is made taller.
  const content = pane?.firstElementChild ?? document.body;
  content.style.minHeight = `${Math.ceil(scroller.scrollTop + by + scroller.clientHeight)}px`;
  scroller.scrollBy(0, by);
}
