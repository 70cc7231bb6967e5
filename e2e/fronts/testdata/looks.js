// Lists what is wrong with how a page looks: sideways scrolling, words that are hard to read, and controls with no name.
(() => {
  const LEAST_CONTRAST = 4.5; // WCAG's level AA
  const faults = new Set();
  const describe = (element) => [element.localName, ...element.classList].join(".");

  // A canvas mixes colours as the page does, in whatever notation they come.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(colours) {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => linear(part / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function contrast(element) {
    const grounds = [];
    for (let under = element; under; under = under.parentElement) grounds.unshift(getComputedStyle(under).backgroundColor);
    const both = [luminance(grounds), luminance([...grounds, getComputedStyle(element).color])];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }

  const hasWords = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const hasName = (control) => control.innerText.trim() || control.ariaLabel || control.labels?.length || control.title;

  if (document.documentElement.scrollWidth > innerWidth) faults.add("it scrolls sideways");
  for (const element of [...document.body.querySelectorAll("*")].filter((element) => element.checkVisibility())) {
    if (hasWords(element) && contrast(element) < LEAST_CONTRAST) faults.add(describe(element) + " is too faint");
    if (element.matches("button, a[href], input, textarea, select") && !hasName(element)) faults.add(describe(element) + " has no name");
  }
  return [...faults];
})();
