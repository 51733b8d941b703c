// What a reader would find wrong with the open page, as a list of sentences.
() => {
  const faults = [], page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    if (!frame.width) continue;
    const zoom = frame.width / svg.viewBox.baseVal.width;
    const labels = [...svg.querySelectorAll("text")].map((text) => ({
      words: text.textContent,
      size: zoom * parseFloat(getComputedStyle(text).fontSize),
      box: text.getBoundingClientRect(),
    }));
    labels.forEach(({ words, size, box }, position) => {
      if (size < 10) faults.push(`too small: ${words}`);
      const outside = Math.max(
        frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (outside > 2) faults.push(`outside its chart: ${words}`);
      for (const other of labels.slice(0, position)) {
        const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
        const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
        if (across > 0 && down > 3) faults.push(`overlap: ${words} and ${other.words}`);
      }
    });
  }
  return faults;
}
