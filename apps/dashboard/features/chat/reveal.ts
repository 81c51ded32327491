/** Where `word` first stands in the element's text, outside its buttons. */
function rangeOf(element: HTMLElement, word: string): Range | undefined {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node && word; node = texts.nextNode()) {
    const at = node.parentElement?.closest("button") ? -1 : (node.textContent ?? "").indexOf(word);
    if (at < 0) continue;
    const range = new Range();
    range.setStart(node, at);
    range.setEnd(node, at + word.length);
    return range;
  }
  return undefined;
}

/** Selects a search's word in its message and brings it into sight, also inside output that scrolls by itself. */
export function reveal(element: HTMLElement, word: string): void {
  const range = rangeOf(element, word);
  if (!range) return element.scrollIntoView({ block: "center" });
  getSelection()?.setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    if (getComputedStyle(box).overflowY !== "auto") continue;
    const [found, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    const left = found.right > frame.right ? found.left - frame.left - frame.width / 2 : 0;
    box.scrollBy({ top: found.top - frame.top - frame.height / 2, left });
  }
}
